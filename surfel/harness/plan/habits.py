"""Composes with Hydra, and gives its own keys their meaning here."""

import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from surfel.config.compose import Composer
from surfel.config.folders import OUR_FOLDERS, Choices, default_choices
from surfel.config.groups import find_option, read_option
from surfel.config.schema import Config, leaves, merged
from surfel.config.values import decode, resolve_text
from surfel.errors import SurfelError
from surfel.harness.config import Launch
from surfel.settings import Settings

_CLUSTERS = {"submitit_slurm": "slurm", "submitit_local": "local", "basic": "local"}
_LAUNCHER_KEYS = {
    **{name: name for name in ("partition", "account", "qos", "constraint", "setup")},
    **{name: f"sbatch.{name}" for name in ("exclude", "nodelist", "comment", "reservation", "wckey")},
    **{name: f"sbatch.{name}" for name in ("mem_per_cpu", "mem_per_gpu", "cpus_per_gpu")},
    "timeout_min": "minutes", "cpus_per_task": "cpus", "mem_gb": "memory_gb", "array_parallelism": "max_running",
    "max_num_timeout": "max_requeues",
}  # fmt: skip
_ONE_EACH = ("nodes", "tasks_per_node", "gpus_per_node", "gpus_per_task")
_NO_EFFECT = ("hydra.mode", "name", "submitit_folder", "_target_", "stderr_to_stdout")
_INSTEAD = {
    "sweeper": "Sweep with KEY=a,b or a sweep file. To tune, drive `harness.run` from Optuna, as the manual shows.",
    "launcher": "Use submitit_slurm, whose keys `--cfg job` prints under `cluster`. A site's go in cluster/SITE.yaml.",
    "searchpath": "--config-dir FOLDER adds a folder of options.",
    "job": "A job runs in the current folder and environment, and `out` names where its files go.",
}
_ELSEWHERE = "Each run has a folder in `out`, named by what is swept, with its log.txt and its settings in result.json."


class _Source(FileConfigSource):
    """Gives Hydra our own reading of a file, which keeps names as text and takes what Windows saves."""

    @staticmethod
    def scheme() -> str:
        return "surfel"

    def load_config(self, config_path: str) -> ConfigResult:
        package, content = read_option(Path(self.path, self._normalize_file_name(config_path)))
        for key, _ in leaves(content.get("hydra", {})):
            if key.startswith("sweeper"):
                raise _no_such_key(f"hydra.{key}")
        # Under another name, since Hydra's schema would refuse the keys of a launcher that is not installed.
        content = {"_hydra" if key == "hydra" else key: value for key, value in content.items()}
        return ConfigResult(self.provider, f"surfel://{self.path}", OmegaConf.create(content), {"package": package})


def _runtime(key: str) -> str:
    if key != "runtime.cwd":
        raise SurfelError(f"${{hydra:{key}}} has no value here. Name a setting, as in ${{data.scene}} or ${{seed}}")
    return str(Path.cwd())


class HydraComposer(Composer):
    schemas = (Settings, Launch)

    def __init__(self, plugins: str | None, config_folder: Path | None, multirun: bool) -> None:
        OmegaConf.register_new_resolver("hydra", _runtime, replace=True)
        super().__init__(plugins, config_folder)
        self._multirun = multirun

    @cached_property
    def _loader(self) -> ConfigLoaderImpl:
        # Hydra's own entry points keep one global search path, and have no place for ours.
        version.setbase("1.3")
        Plugins.instance().register(_Source)
        path = ConfigSearchPathImpl()
        path.append("hydra", "pkg://hydra.conf")
        for folder in self.folders:
            path.append("main", f"surfel://{folder}")
        path.append("schema", "structured://")
        return ConfigLoaderImpl(path)

    def merge(self, picks: dict[str, str]) -> tuple[Config, Choices]:
        if self.folders == OUR_FOLDERS:  # for our own files the library's merge gives the same, far sooner
            return super().merge(picks)
        for group, name in picks.items():
            find_option(group, name, self.folders)
        overrides = [f"{'' if group in default_choices() else '+'}{group}='{name}'" for group, name in picks.items()]
        try:
            composed = self._loader.load_configuration("config", overrides, RunMode.RUN, from_shell=False)
        except (HydraException, OmegaConfBaseException) as error:
            if habit := re.search(r"hydra/(sweeper|launcher)/\w+", str(error)):
                raise _no_such_key(habit[0]) from error
            raise SurfelError(" ".join(str(error.__cause__ or error).split("\n\n")[0].split())) from error
        config = cast(Config, OmegaConf.to_container(composed))
        chosen = config.pop("hydra")["runtime"]["choices"]
        launcher = self._translated({"hydra/launcher": chosen["hydra/launcher"]})
        if launcher["cluster"] == "slurm" and not chosen["cluster"]:
            return self.merge(picks | {"cluster": "slurm"})
        # Files also set Hydra's logging and the like, which have no effect on a result and are passed over.
        own = {f"hydra.{key}": value for key, value in leaves(config.pop("_hydra", {}))}
        used = {key: value for key, value in own.items() if re.match(r"hydra\.(launcher\.|(run|sweep)\.dir$)", key)}
        for key, value in self._translated(used).items():
            for name in reversed(key.split(".")):
                value = {name: value}
            config = merged(config, value)
        return config, {group: name for group, name in chosen.items() if not group.startswith("hydra/")}

    def sweep_of(self, typed: dict[str, list[str]]) -> str | None:
        """The sweep file that the command line names, itself or through an experiment."""
        if "sweep" in typed:
            return resolve_text(typed["sweep"][0])
        own_groups = {key: typed[key][0] for key in typed if self.is_group(key) and key not in default_choices()}
        return resolve_text(self.draft(own_groups)["sweep"] or "null") if own_groups else None

    def draft(self, typed: dict[str, str], swept_losses: Collection[str] = ()) -> Config:
        own = {key: value for key, value in typed.items() if re.match(r"hydra[./]", key)}
        others, translated = {key: value for key, value in typed.items() if key not in own}, self._translated(own)
        if twice := others.keys() & translated.keys():
            raise SurfelError(f"{twice.pop()} is given twice: once as itself, and once by a key of Hydra's.")
        return super().draft(others | {key: str(value) for key, value in translated.items()}, swept_losses)

    def _translated(self, keys: dict[str, Any]) -> dict[str, Any]:
        ours: dict[str, Any] = {}
        for key, value in keys.items():
            name = key.removeprefix("hydra.launcher.")
            if key == "hydra/launcher" and value in _CLUSTERS:
                ours["cluster"] = _CLUSTERS[value]
            elif key in ("hydra.run.dir", "hydra.sweep.dir"):
                if "out" not in ours or self._multirun == (key == "hydra.sweep.dir"):
                    ours["out"] = value
            elif name in _NO_EFFECT or (value in (None, "null", {}, []) and name != "mem_gb"):
                continue
            elif name in _LAUNCHER_KEYS:
                ours[f"cluster.{_LAUNCHER_KEYS[name]}"] = value
            elif name.startswith("additional_parameters"):
                ours[name.replace("additional_parameters", "cluster.sbatch")] = value
            elif name == "gres" and (gpu := re.fullmatch(r"gpu(?::([^:]+))?:1", str(value))):
                ours |= {"cluster.gpu_type": gpu[1]} if gpu[1] else {}
            elif name in ("gres", *_ONE_EACH):
                if decode(str(value)) != 1:
                    raise SurfelError(f"{key}={value}: a job takes one node and one GPU, or with device=cpu none.")
            else:
                raise _no_such_key(key)
        return ours


def _no_such_key(key: str) -> SurfelError:
    return SurfelError(f"{key} is not taken here. {_INSTEAD.get(re.split(r'[./]', key)[1], _ELSEWHERE)}")
