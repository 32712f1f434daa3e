"""The Hydra groups in `conf/`, and where `sweeps/` and `reports/` are."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[2]
# A wheel carries these folders inside the package, and a checkout beside it.
_HOME = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent
CONF, SWEEPS, REPORTS = _HOME / "conf", _HOME / "sweeps", _HOME / "reports"


@cache
def options_by_group(plugins: Path | None = None) -> dict[str, list[str]]:
    groups = sorted(folder.name for folder in CONF.iterdir() if folder.is_dir())
    return {group: [name for home in (CONF, plugins) if home for name in yaml_names(home / group)] for group in groups}


def yaml_names(folder: Path) -> list[str]:
    return sorted(file.stem for file in folder.glob("[!.]*.yaml"))
