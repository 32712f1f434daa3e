"""Run as a script from a frozen copy of the code: `bootstrap.py MODULE ARGUMENTS` calls that module's `main`."""

import json
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path

HOME = Path(__file__).parents[3]


class FrozenCopy:
    """Comes before any installed package, which an editable installation would otherwise find first."""

    def __init__(self) -> None:
        listing = HOME / "user_modules.json"
        self.users = json.loads(listing.read_bytes()) if listing.exists() else {}

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name not in self.users:
            return PathFinder.find_spec(name, path or [str(HOME)]) if name.partition(".")[0] == "surfel" else None
        # The code is the copy's, but `__file__` is the original, beside which a module finds its other files.
        origin, folders = self.users[name]
        spec = ModuleSpec(name, SourceFileLoader(name, str(HOME / "user" / f"{name}.py")), origin=origin)
        spec.has_location, spec.submodule_search_locations = origin is not None, folders
        return spec


if __name__ == "__main__":
    sys.meta_path.insert(0, FrozenCopy())
    import_module("surfel.harness.stages.signals").stop_on_signals()
    import_module(sys.argv[1]).main(sys.argv[2:])
