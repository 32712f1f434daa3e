"""Finds, saves and restores whatever parts keep between steps, so that their authors write no code for it.

It follows the parts' attributes, their modules' globals, closures and default arguments. Numbers, text, tensors,
arrays, random generators and containers are saved. Any other object may be kept, but it is an error for one to change.
"""

import hashlib
import io
import pickle
import random
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from types import CellType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.parts import is_users
from surfel.scene import Scene, View

_SCALARS = (type(None), bool, int, float, str, bytes)
_CONTAINERS = (list, tuple, set, frozenset, dict, OrderedDict, defaultdict, Counter, deque)
_LOADABLE = {(kind.__module__, kind.__name__): kind for kind in (*_SCALARS[1:], *_CONTAINERS)}
_CONSTANT = (Scene, View, Camera, ModuleType, type, FunctionType, MethodType)
_GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)
_FUNCTION_STATE = ("__defaults__", "__kwdefaults__", "__dict__")
_PICKLE = "pickle"


class PartState:
    """Make it just after the parts are made. A process that makes the same parts can load what another saved."""

    def __init__(self, parts: Mapping[str, object]) -> None:
        self._known: list[Any] = []  # the tensors and objects that exist now, which a resumed run makes again
        self._numbers: dict[int, int] = {}
        self._holders: dict[str, Any] = {}  # those whose attributes are saved
        self._fixed: dict[str, Any] = {}  # and those that must not change
        for name, part in parts.items():
            self._register(name, part)
        self._modules = {*sys.modules}
        self.fingerprints: dict[str, str] = {}
        self.check()

    def _register(self, path: str, value: Any) -> None:
        if type(value) in _CONTAINERS:
            for key, inner in value.items() if isinstance(value, dict) else enumerate(_ordered(value)):
                self._register(f"{path}[{key if type(key) in _SCALARS else ''}]", inner)
        elif type(value) not in _SCALARS and id(value) not in self._numbers:
            self._numbers[id(value)] = len(self._known)
            self._known.append(value)
            path = value.__name__ if isinstance(value, ModuleType) else path
            if (attributes := _attributes(value)) is not None:
                self._holders[f"{len(self._known)} {path}"] = value
                for name, inner in [*attributes.items(), *_reached(value)]:
                    self._register(f"{path}.{name}", inner)
            elif not isinstance(value, (Tensor, np.ndarray, *_CONSTANT)) and type(value) not in _GENERATORS:
                self._fixed[f"{len(self._known)} {path}"] = value

    def _can_save(self, value: Any) -> bool:
        if type(value) in _CONTAINERS:
            factory = getattr(value, "default_factory", None)
            inside = [*value, *value.values()] if isinstance(value, dict) else value
            return (factory in (None, *_LOADABLE.values()) or id(factory) in self._numbers) and all(
                map(self._can_save, inside)
            )
        is_array = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc"
        return type(value) in _SCALARS or id(value) in self._numbers or isinstance(value, Tensor) or is_array

    def check(self) -> None:
        """Raises if something that cannot be saved has changed. What is made once, on first use, may stay."""
        watched = dict(self._fixed)
        for path, holder in self._holders.items():
            attributes = _attributes(holder) or {}
            watched |= {f"{path}.{name}": value for name, value in attributes.items() if not self._can_save(value)}
        for name in sys.modules.keys() - self._modules:
            watched |= {f"0 {name}.{key}": value for key, value in (_attributes(sys.modules[name]) or {}).items()}
        for path, value in watched.items():
            found = _fingerprint(value)
            if isinstance(value, GeneratorType) or self.fingerprints.setdefault(path, found) != found:
                raise SurfelError(
                    f"{path.partition(' ')[2]} ({type(value).__name__}) changes during training and cannot be saved, "
                    "so a resumed run would differ. Make it in the part's __init__, or keep the state as numbers, "
                    "tensors, lists and dictionaries."
                )

    def save(self, live: Collection[Tensor]) -> dict[str, Tensor]:
        """A copy of the state. `live` are the trainer's own tensors, which a part must not hold on to."""
        arrays: dict[str, Tensor] = {}
        addresses = {tensor.untyped_storage().data_ptr() for tensor in live} - {0}
        new: dict[int, tuple[Any, ...]] = {}

        def describe(value: Tensor | np.ndarray | np.generic) -> tuple[Any, ...]:
            if not isinstance(value, Tensor):
                return "array", len(new), value.dtype.str, value.shape, value.tobytes(), isinstance(value, np.generic)
            if value.untyped_storage().data_ptr() in addresses:
                raise SurfelError("A part keeps one of the surfels' own tensors. Keep a `.clone()` of it instead.")
            arrays[key := str(len(arrays))] = value.detach().flatten().contiguous().view(torch.uint8).clone()
            is_leaf = value.requires_grad and value.is_leaf
            grad = describe(value.grad) if is_leaf and value.grad is not None else None
            return "tensor", key, str(value.dtype).removeprefix("torch."), (*value.shape,), value.is_cpu, is_leaf, grad

        def reference(value: Any) -> Any:
            if id(value) in self._numbers:
                return self._numbers[id(value)]
            if isinstance(value, Tensor | np.ndarray | np.generic) and id(value) not in new:
                new[id(value)] = describe(value)
            return new.get(id(value))

        attributes = [
            ([*kept], {name: value for name, value in kept.items() if self._can_save(value)})
            for kept in (_attributes(holder) or {} for holder in self._holders.values())
        ]
        contents = {number: describe(value) for number, value in enumerate(self._known) if _is_writable(value)}
        draws = {number: _state_of(value) for number, value in enumerate(self._known) if type(value) in _GENERATORS}
        pickled = _pickled((len(self._known), attributes, contents, draws, self.fingerprints), reference)
        return arrays | {_PICKLE: torch.frombuffer(bytearray(pickled), dtype=torch.uint8)}

    @torch.no_grad()
    def load(self, arrays: Mapping[str, Tensor], device: torch.device) -> None:
        made: dict[Any, Any] = {}

        def build(kind: str, key: Any, dtype: str, shape: tuple[int, ...], *rest: Any) -> Any:
            if kind == "array":
                array = np.frombuffer(rest[0], dtype).reshape(shape).copy()
                return made.setdefault(key, array[()] if rest[1] else array)
            is_cpu, is_leaf, grad = rest
            tensor = arrays[key].to("cpu" if is_cpu else device, copy=True).view(getattr(torch, dtype)).reshape(shape)
            tensor.requires_grad_(is_leaf).grad = grad and build(*grad)
            return made.setdefault(key, tensor)

        reader = _PlainUnpickler(io.BytesIO(arrays[_PICKLE].cpu().numpy().tobytes()))
        reader.resolve = lambda saved: self._known[saved] if isinstance(saved, int) else build(*saved)
        count, attributes, contents, draws, fingerprints = reader.load()
        if count != len(self._known):
            raise ValueError("the parts are not made as they were")
        for number, saved in draws.items():
            _set_state(self._known[number], saved)
        for number, saved in contents.items():
            made.clear()
            _refill(self._known[number], build(*saved))
        for holder, (names, saved) in zip(self._holders.values(), attributes, strict=True):
            for name, value in list((_attributes(holder) or {}).items()):
                if name not in names and self._can_save(value):
                    delattr(holder, name)
            for name, value in saved.items():
                (setattr if isinstance(holder, type) else object.__setattr__)(holder, name, value)
        # What was pickled at the start may hold addresses, so only what came later is held to an earlier process's.
        self.fingerprints = fingerprints | self.fingerprints


class _PlainUnpickler(pickle.Unpickler):
    """It builds only Python's own containers, so loading runs no code."""

    resolve: Any

    def find_class(self, module: str, name: str) -> type:
        if (module, name) not in _LOADABLE:
            raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
        return _LOADABLE[module, name]

    def persistent_load(self, saved: Any) -> Any:
        return self.resolve(saved)


def _is_part_code(module: str | None) -> bool:
    name = module or ""
    return name.startswith("surfel.plugins.") or is_users(name, getattr(sys.modules.get(name), "__file__", None))


def _attributes(value: Any) -> dict[str, Any] | None:
    """What an object keeps, if it is of a kind whose attributes are saved."""
    if isinstance(value, CellType):
        with suppress(ValueError):  # an empty one
            return {"cell_contents": value.cell_contents}
        return {}
    if isinstance(value, FunctionType):
        return {name: getattr(value, name) for name in _FUNCTION_STATE} if _is_part_code(value.__module__) else None
    if isinstance(value, ModuleType | type):
        is_own = _is_part_code(value.__module__ if isinstance(value, type) else value.__name__)
        return (
            {name: each for name, each in vars(value).items() if not name.startswith(("__", "_abc"))}
            if is_own
            else None
        )
    is_own = _is_part_code(type(value).__module__) and not isinstance(value, _CONTAINERS)
    is_torch = isinstance(value, torch.nn.Module | torch.optim.Optimizer | torch.optim.lr_scheduler.LRScheduler)
    return vars(value) if (is_own or is_torch) and hasattr(value, "__dict__") else None


def _reached(holder: Any) -> Iterator[tuple[str, Any]]:
    """The places beyond its attributes in which its code can keep something."""
    if isinstance(holder, FunctionType):
        yield from zip(holder.__code__.co_freevars, holder.__closure__ or (), strict=True)
    if isinstance(holder, FunctionType | type):
        yield "module", sys.modules.get(holder.__module__)
    if isinstance(holder, type):
        yield from (("base", base) for base in holder.__bases__)
    elif not isinstance(holder, ModuleType):
        yield "class", type(holder)


def _ordered(container: Any) -> Any:
    return sorted(container, key=repr) if isinstance(container, set | frozenset) else container


def _is_writable(value: Any) -> bool:
    return isinstance(value, Tensor) or (
        isinstance(value, np.ndarray) and value.flags.writeable and value.dtype.kind in "biufc"
    )


def _refill(target: Any, values: Any) -> None:
    """In place, since an optimizer or a view may refer to it."""
    if isinstance(target, np.ndarray):
        target[...] = values
        return
    if target.shape != values.shape or target.dtype != values.dtype:
        target.data = values
    elif not torch.equal(target, values):
        target.copy_(values)
    if target.is_leaf:
        target.requires_grad_(values.requires_grad).grad = values.grad


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        (generator.setstate if isinstance(generator, random.Random) else generator.set_state)(state)


def _pickled(value: Any, reference: Any) -> bytes:
    file = io.BytesIO()
    writer = type("Writer", (pickle.Pickler,), {"persistent_id": staticmethod(reference)})(file)
    writer.dump(value)
    return file.getvalue()


def _fingerprint(value: Any) -> str:
    """The same in any process for equal objects. One that Python cannot pickle, such as an open file, has none."""

    def reference(inner: Any) -> str | None:
        if isinstance(inner, Tensor | torch.Generator):
            tensor = inner.get_state() if isinstance(inner, torch.Generator) else inner.detach().cpu()
            return hashlib.sha256(tensor.flatten().contiguous().view(torch.uint8).numpy().data).hexdigest()
        if isinstance(inner, set | frozenset):
            return repr(_ordered(inner))
        return str(type(inner).__name__) if isinstance(inner, _CONSTANT) and not isinstance(inner, type) else None

    try:
        return hashlib.sha256(_pickled(value, reference)).hexdigest()
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError, ValueError):
        return ""
