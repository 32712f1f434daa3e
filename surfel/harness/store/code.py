"""The source that computes a stage: its fingerprint, and a frozen copy for jobs to run."""

import ast
import shutil
import tempfile
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import surfel
from surfel.digest import digest, file_digest
from surfel.errors import SurfelError
from surfel.harness.plan.groups import USER_PLUGINS, built_in_losses, loss_module

PACKAGE = Path(surfel.__file__).resolve().parent
CHECKOUT = PACKAGE.parent
_BUILT_FROM = "_sources.txt"  # written by CMakeLists.txt, beside the compiled kernels


def stage_code(stage: str) -> str:
    losses = map(loss_module, built_in_losses()) if stage == "train" else ()  # which it imports by name
    return _code([f"surfel.harness.stages.{stage}", *losses], None)


def loss_code(plugins: Path | None, name: str) -> str:
    """Of a user's loss. Ours count as the training's code."""
    return "" if name in built_in_losses() else _code([loss_module(name)], plugins)


def _code(waiting: list[str], plugins: Path | None) -> str:
    """Covers every module that these import, however indirectly. Comments and layout do not count."""
    modules: dict[str, str] = {}
    while waiting:
        name = waiting.pop()
        folder = {"surfel": PACKAGE, USER_PLUGINS: plugins}.get(name.partition(".")[0])
        if folder and name not in modules and (source := _read_module(name, folder)):
            modules[name], imports = source
            waiting += [*imports, name.rpartition(".")[0]]
    return digest([modules, _kernel_sources() if "surfel.backend" in modules else None])


@cache
def _read_module(name: str, folder: Path) -> tuple[str, list[str]] | None:
    """Its code without comments and docstrings, and the names that it imports. None if the name is no module's."""
    stem = folder.joinpath(*name.split(".")[1:])
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    if not path.is_file():
        return None
    try:
        tree = ast.parse(path.read_bytes(), path)
    except SyntaxError as error:
        raise SurfelError(f"{path}, line {error.lineno}: {error.msg}.") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            node.body = []
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree), list(_imports(tree, name if stem.is_dir() else name.rpartition(".")[0]))


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


@cache
def _kernel_sources() -> str:
    listing = (_kernels_folder() / _BUILT_FROM).read_text()
    for line in listing.splitlines() if (CHECKOUT / "csrc").is_dir() else ():
        then, name = line.split(maxsplit=1)
        source = CHECKOUT / "csrc" / name
        if not source.is_file() or file_digest(source) != then:
            raise SurfelError(f"{source} has changed since the kernels were built. Run `make setup`.")
    return listing


def _kernels_folder() -> Path:
    """In an editable installation it is not the package's own."""
    for folder in map(Path, surfel.__path__):
        if (folder / _BUILT_FROM).is_file():
            return folder
    raise SurfelError("The kernels are not built. Run `make setup`.")


def freeze(parent: Path, plugins: Path | None = None) -> Path:
    """A copy of the package and the plugins' modules as they are now, in a folder that equal copies share."""
    files = {
        f"surfel/{path.relative_to(folder)}": path
        for folder in (_kernels_folder(), PACKAGE)
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    if plugins:
        own = [*plugins.glob("*.py"), *plugins.glob("loss/**/*.py")]
        files |= {f"{USER_PLUGINS}/{path.relative_to(plugins)}": path for path in own}
    frozen = parent / digest({name: file_digest(path) for name, path in files.items()})
    if not frozen.exists():
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=parent) as scratch:
            draft = Path(scratch) / "draft"
            for name, path in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, draft / name)
            try:
                draft.rename(frozen)
            except OSError:
                if not frozen.exists():  # otherwise another process made the same copy first
                    raise
    return frozen
