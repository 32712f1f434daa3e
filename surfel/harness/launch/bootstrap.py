"""Run as a script from a frozen copy of the package: `bootstrap.py MODULE ARGUMENTS` calls that module's `main`."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path


class FrozenCopy:
    """Comes before any installed package, which an editable installation would otherwise find first."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        ours = name.partition(".")[0] == "surfel"
        return PathFinder.find_spec(name, path or [str(Path(__file__).parents[3])]) if ours else None


if __name__ == "__main__":
    sys.meta_path.insert(0, FrozenCopy)
    import_module("surfel.harness.launch.signals").stop_on_signals()
    import_module(sys.argv[1]).main(sys.argv[2:])
