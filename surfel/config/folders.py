"""Where the groups' YAML files are, and their names. It imports little, since `--help` lists them."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import yaml

from surfel.parts import OUR_PARTS

# A wheel carries these folders inside the package, and a checkout beside it.
_HOME = OUR_PARTS.parent if (OUR_PARTS.parent / "conf").is_dir() else OUR_PARTS.parents[1]
CONF, SWEEPS, REPORTS = _HOME / "conf", _HOME / "sweeps", _HOME / "reports"
OUR_FOLDERS = (CONF, OUR_PARTS)

Choices = dict[str, str | None]  # each group's option, in the order of merging


def yaml_names(folder: Path) -> list[str]:
    return sorted(file.stem for file in folder.glob("[!.]*.yaml"))


def option_names(group: str, folders: Sequence[Path] = OUR_FOLDERS) -> list[str]:
    files = (file.relative_to(folder / group) for folder in folders for file in (folder / group).rglob("[!.]*.yaml"))
    return sorted(file.with_suffix("").as_posix() for file in files)


@cache
def default_choices() -> Choices:
    entries = yaml.safe_load((CONF / "config.yaml").read_bytes())["defaults"]
    return {group: option for entry in entries if isinstance(entry, dict) for group, option in entry.items()}
