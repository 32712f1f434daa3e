"""The source that computes a stage: its fingerprint, and a frozen copy for jobs to run."""

import ast
import hashlib
import json
import sys
from collections.abc import Iterator
from functools import cache, cached_property, partial
from importlib.metadata import distributions
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

import surfel
from surfel.digest import digest, remembered
from surfel.errors import SurfelError
from surfel.files import create_folder
from surfel.harness.plan.canonical import c_tokens, python_tree
from surfel.parts import USER_PACKAGE, is_users

PACKAGE = Path(surfel.__file__).resolve().parent
CHECKOUT = PACKAGE.parent
USER_MODULES = "user_modules.json"  # in a frozen copy, for bootstrap.py
_BUILT_FROM = "_built_from/"  # csrc/ as it was compiled
_HASHERS = ("harness/plan/canonical.py", "harness/plan/source.py")
_IMPORTERS = ("import_module", "__import__")
_PLUMBING = ("surfel.errors", "surfel.files", "surfel.digest", "surfel.harness.stages.signals")


class Module(NamedTuple):
    file: Path | None  # None for a folder with no __init__.py
    folders: list[Path] | None  # of a package


class Source:
    """Each file is read once, so what is frozen is what was hashed, whatever is edited meanwhile."""

    def __init__(self, plugins: Path | None) -> None:
        self._plugins = plugins
        folders = dict.fromkeys([*map(Path, surfel.__path__), PACKAGE])  # an editable installation has two
        self._package = {name: text for folder in folders for name, text in _files_in(folder).items()}
        self._hashes = {name: hashlib.sha256(text).hexdigest() for name, text in self._package.items()}
        self._users: dict[str, tuple[Module, bytes]] = {}
        self.modules: dict[str, str] = {}  # the digest of each one that has been hashed
        self._read, self._find, self.closure = cache(self._read_once), cache(self._find_once), cache(self._closure)

    def _closure(self, device: str, *roots: str) -> tuple[str, str | None]:
        """The digests of our modules that the roots import, however indirectly, and of the user's, if there are any."""
        found: dict[str, str] = {}
        waiting = list(roots)
        while waiting:
            if (name := waiting.pop()) not in found and name not in _PLUMBING and (read := self._read(name)):
                found[name], imports = read
                waiting += imports
        if "surfel.backend" in found:
            found |= self._kernels(device)
        self.modules |= found
        ours = {name: each for name, each in found.items() if name.partition(".")[0] == "surfel" or "/" in name}
        users = {name: each for name, each in found.items() if name not in ours}
        return digest(ours), digest(users) if users else None

    def _read_once(self, name: str) -> tuple[str, list[str]] | None:
        """A module's digest, and the names that it imports. None if it is a library's, or no module."""
        top, _, rest = name.partition(".")
        if top == "surfel":
            stem = rest.replace(".", "/")
            for file in (f"{stem}/__init__.py".lstrip("/"), f"{stem}.py"):
                if file in self._package:
                    parse = partial(self._parse, name, self._package[file], PACKAGE / file, "__init__" in file)
                    own, imports = remembered([name, self._hashes[file], *map(self._hashes.get, _HASHERS)], parse)
                    return own, [each for each in imports if each.partition(".")[0] == "surfel"]
            return ("", [surfel.PUBLIC[rest]]) if rest in surfel.PUBLIC else None
        if (module := self._find(name)) is None:
            if top not in self._local_installs:
                return None
            return ("", [top]) if rest else (self._local_installs[top], [])
        text = module.file.read_bytes() if module.file else b""
        if module.file and module.file.suffix == ".so":
            return hashlib.sha256(text).hexdigest(), []
        self._users[name] = module, text
        own, imports = self._parse(name, text, module.file or Path(), bool(module.folders))
        return own, list(filter(None, [*imports, name.rpartition(".")[0]]))

    def _parse(self, name: str, text: bytes, file: Path, is_package: bool) -> tuple[str, list[str]]:
        try:
            tree = ast.parse(text, file)
        except SyntaxError as error:
            raise SurfelError(f"{file}, line {error.lineno}: {error.msg}.") from error
        for node in ast.walk(tree):
            if isinstance(node, ast.If) and ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING"):
                node.body = []
            if name == "surfel.settings" and isinstance(node, ast.ClassDef):  # a run's own values are hashed instead
                node.body = [line for line in node.body if not isinstance(line, ast.AnnAssign)]
        return digest(python_tree(tree)), list(self._imports(tree, name if is_package else name.rpartition(".")[0]))

    def _imports(self, tree: ast.AST, package: str) -> Iterator[str]:
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = _absolute("." * node.level + (node.module or ""), package)
                for alias in node.names if base else ():
                    yield from [base, *(self._modules_in(base) if alias.name == "*" else [f"{base}.{alias.name}"])]
            elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "surfel":
                yield f"surfel.{node.attr}"
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(_IMPORTERS):
                if node.args and isinstance(node.args[0], ast.Constant):
                    yield _absolute(str(node.args[0].value), package)
                else:  # it could be any module of its package
                    yield from self._modules_in(package)

    def _modules_in(self, package: str) -> Iterator[str]:
        for folder in self._folders_of(package):
            for file in folder.rglob("[!.]*.py"):
                yield ".".join([package, *file.relative_to(folder).with_suffix("").parts])

    def _folders_of(self, package: str) -> list[Path]:
        return (self._find(package) or Module(None, None)).folders or []

    def _find_once(self, name: str) -> Module | None:
        """A module of the user's, found as Python finds it, but with nothing run."""
        parent, _, last = name.rpartition(".")
        if name == USER_PACKAGE:
            return Module(None, [self._plugins]) if self._plugins else None
        if not parent:
            is_named = name.isidentifier() and name != "__main__" and name not in sys.stdlib_module_names
            spec = find_spec(name) if is_named else None
            folders = [Path(each).absolute() for each in (spec and spec.submodule_search_locations) or ()]
            file = Path(spec.origin).absolute() if spec and spec.has_location and spec.origin else None
            places = [file] if file else folders
            return Module(file, folders or None) if places and is_users(name, f"{places[0]}.py") else None
        for folder in self._folders_of(parent):
            if (file := folder / last / "__init__.py").is_file():
                return Module(file, [file.parent])
            if files := [*folder.glob(f"{last}.*so"), *folder.glob(f"{last}.py")]:
                return Module(files[0], None)
            if (folder / last).is_dir():
                return Module(None, [folder / last])
        return None

    @cached_property
    def _local_installs(self) -> dict[str, str]:
        """A package that pip took from a folder or a repository changes with no new version, so its files count."""
        found: dict[str, str] = {}
        for each in distributions():
            if json.loads(each.read_text("direct_url.json") or "{}").keys() & {"dir_info", "vcs_info"}:
                record = (each.read_text("RECORD") or "").splitlines()
                lines = [line for line in record if "-info/" not in line and ".pyc" not in line]
                found |= dict.fromkeys((line.split("/")[0].partition(".")[0] for line in lines), digest(lines))
        return found

    def _kernels(self, device: str) -> dict[str, str]:
        """The digest of each source file of this device's kernels."""

        def digests(files: dict[str, bytes]) -> dict[str, str]:
            other = "cuda/" if device == "cpu" else "cpu/"
            sources = (name for name in files if name.endswith((".h", ".cpp", ".cu", ".cuh")))
            return {f"csrc/{name}": digest(c_tokens(files[name])) for name in sources if not name.startswith(other)}

        built = digests({name.removeprefix(_BUILT_FROM): text for name, text in self._package.items()})
        if not built:
            raise SurfelError("The kernels are not built. Run `make setup`.")
        now = digests(_files_in(CHECKOUT / "csrc"))
        if now and (changed := sorted(now.items() ^ built.items())):
            raise SurfelError(f"{CHECKOUT / changed[0][0]} has changed since the kernels were built. Run `make setup`.")
        return built

    def freeze(self, parent: Path) -> Path:
        """Copies the package, and the user's modules that have been hashed, to a folder that equal copies share."""
        users = {name: [module.file, module.folders] for name, (module, _) in self._users.items()}
        files = {f"surfel/{name}": text for name, text in self._package.items()}
        files |= {f"user/{name}.py": text for name, (_, text) in self._users.items()}
        files[USER_MODULES] = json.dumps(users, default=str, sort_keys=True).encode()

        def fill(draft: Path) -> None:
            for name, text in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(text)

        contents = {name: hashlib.sha256(text).hexdigest() for name, text in files.items()}
        return create_folder(parent / digest(contents), fill)


def _files_in(folder: Path) -> dict[str, bytes]:
    paths = (path for path in folder.rglob("[!.]*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _absolute(name: str, package: str) -> str:
    try:
        return resolve_name(name, package)
    except ImportError:  # it reaches above its package, as the job will say
        return ""
