"""The Hydra groups in `conf/`, and where `sweeps/`, `reports/` and the extra losses are."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[2]
# A wheel carries these folders inside the package, and a checkout beside it.
_HOME = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent
CONF, SWEEPS, REPORTS = _HOME / "conf", _HOME / "sweeps", _HOME / "reports"
BUILT_IN_PLUGINS = _PACKAGE / "plugins"
USER_PLUGINS = "surfel_plugins"  # the package that the user's folder is imported as


@cache
def options_by_group(plugins: Path | None = None) -> dict[str, list[str]]:
    groups = sorted(folder.name for folder in CONF.iterdir() if folder.is_dir())
    return {group: [name for home in (CONF, plugins) if home for name in yaml_names(home / group)] for group in groups}


def yaml_names(folder: Path) -> list[str]:
    return sorted(file.stem for file in folder.glob("[!.]*.yaml"))


@cache
def built_in_losses() -> list[str]:
    return yaml_names(BUILT_IN_PLUGINS / "loss")


def loss_module(name: str) -> str:
    package = "surfel.plugins" if name in built_in_losses() else USER_PLUGINS
    return f"{package}.loss.{name}"
