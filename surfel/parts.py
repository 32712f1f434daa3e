"""Finds and imports parts: KIND/NAME.py, in our own folder or in the user's."""

import sys
import sysconfig
from functools import partial
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from inspect import signature
from pathlib import Path
from typing import Any

from surfel.errors import SurfelError
from surfel.settings import Settings

OUR_PARTS = Path(__file__).resolve().parent / "plugins"
USER_PACKAGE = "surfel_plugins"  # the user's folder is imported as this, so that its files can share code

# What each kind's file may define, and the arguments that come before its options.
_DEFINITIONS = {
    "loss": {"Loss": ["scene"], "loss": ["step"]},
    "strategy": {"Strategy": ["scene", "settings"]},
    "mesh": {"mesh": ["surfels", "views", "render", "settings"]},
    "metric": {"metric": ["model", "scene", "mesh"]},
    "data": {"Benchmark": ["data"]},
}
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib"))


def is_ours(kind: str, name: str) -> bool:
    return (OUR_PARTS / kind / f"{name}.py").is_file()


def part_file(kind: str, name: str, plugins: Path | None) -> Path | None:
    files = [folder / kind / f"{name}.py" for folder in (OUR_PARTS, plugins) if folder]
    if len(found := [file for file in files if file.is_file()]) > 1 and not found[0].samefile(found[1]):
        raise SurfelError(f"{name} is a built-in {kind}. Give {found[1]} another name.")
    return found[0] if found else None


def module_name(kind: str, name: str) -> str:
    return f"{'surfel.plugins' if is_ours(kind, name) else USER_PACKAGE}.{kind}.{name}"


def chosen_parts(settings: Settings) -> dict[tuple[str, str], Any]:
    """The settings of each part that the run uses, by kind and name."""
    return {
        ("data", settings.data.kind): settings.data,
        ("strategy", settings.strategy.name): settings.strategy,
        ("mesh", settings.mesh.method): settings.mesh,
        **{("loss", name): loss for name, loss in settings.active_losses.items()},
        **{("metric", name): metric for name, metric in settings.metric.items()},
    }


def load_part(kind: str, name: str, settings: Settings) -> partial[Any]:
    """The part's class or function, with its options bound."""
    if not is_ours(kind, name):
        if settings.plugins is None:
            raise SurfelError(f"{kind}={name} is a part of your own, whose folder must be named: --plugins FOLDER.")
        use_plugins(settings.plugins)
    # Python would take bytecode that is cached in the same second as an edit for current.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        module = import_module(module_name(kind, name))
    except SyntaxError as error:
        raise SurfelError(f"{error.filename}, line {error.lineno}: {error.msg}.") from error
    finally:
        sys.dont_write_bytecode = before
    definitions, own = _DEFINITIONS[kind], chosen_parts(settings)[kind, name]
    found = next((each for each in definitions if callable(getattr(module, each, None))), [*definitions][-1])
    definition: Any = getattr(module, found, None)
    options = {} if kind == "data" else dict(own.options)  # a benchmark finds its own in `data`
    try:
        # It also gets any key that all parts of its kind have, if it names that as an argument.
        named = [*signature(definition).parameters][len(definitions[found]) :]
        options |= {key: getattr(own, key) for key in named if key != "options" and key in vars(own)}
        signature(definition).bind(*definitions[found], **options)
    except TypeError as error:
        arguments = ", ".join([*definitions[found], *options])
        raise SurfelError(f"{kind}/{name}.py must define {found}({arguments}): {error}.") from error
    return partial(definition, **options)


def use_plugins(folder: Path, afresh: bool = False) -> None:
    """Makes the folder importable. `afresh` forgets its modules, with their state and any code since edited."""
    if afresh or getattr(sys.modules.get(USER_PACKAGE), "__path__", None) != [str(folder)]:
        for name in [name for name in sys.modules if name.partition(".")[0] == USER_PACKAGE]:
            del sys.modules[name]
        spec = ModuleSpec(USER_PACKAGE, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules[USER_PACKAGE] = module_from_spec(spec)
        invalidate_caches()


def is_users(name: str, file: str | None) -> bool:
    """Whether a module is the user's own code, and not ours, Python's or an installed library's."""
    top = name.partition(".")[0]
    if top in (USER_PACKAGE, "surfel", "__main__") or not (file and file.startswith("/") and file.endswith(".py")):
        return top == USER_PACKAGE
    return not file.startswith(_LIBRARIES) and not {"site-packages", "dist-packages"} & {*Path(file).parts}
