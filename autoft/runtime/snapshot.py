"""Remembers all that can be reached from some objects, and puts it back.

A library's own code is trusted with what cannot be looked into, such as a tokenizer. Where the
script's code could reach such a thing, as an iterator or an open file, `Unsafe` is raised.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import enum
import functools
import logging
import operator
import pathlib
import random
import re
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import origin

# Libraries that compute, and keep their state in their objects. Any other counts as the script.
_trusted = {
    "accelerate", "bitsandbytes", "datasets", "dill", "huggingface_hub", "jinja2", "joblib",
    "kernels", "numpy", "packaging", "pandas", "PIL", "pyarrow", "scipy", "sklearn", "timm",
    "tokenizers", "torch", "torchmetrics", "torchvision", "triton", "typing_extensions", "xxhash",
}  # fmt: skip
_PLAIN = frozenset((type(None), bool, int, float, complex, str, bytes, range, slice, object))
_CONSTANTS = (
    int, float, str, enum.Enum, pathlib.PurePath, type(re.compile("")), logging.Logger, property,
    types.GetSetDescriptorType, types.MemberDescriptorType,
)  # fmt: skip
_HOLDERS = (argparse.Namespace, types.SimpleNamespace, collections.UserDict, functools.partial)
# Beyond these, a snapshot costs more than an extra validation is worth.
_MOST_OBJECTS, _MOST_BYTES = 500_000, 500_000_000


class Unsafe(BaseException):
    """Not an `Exception`, so that the script's handlers let it pass."""


def trust(*libraries: str) -> None:
    _trusted.update(libraries)


@functools.lru_cache(maxsize=None)
def _is_standard(module: str) -> bool:
    package = module.partition(".")[0]
    return origin.is_standard(_file_of(package)) or package in sys.builtin_module_names


@functools.lru_cache(maxsize=None)
def is_library(module: str) -> bool:
    package = module.partition(".")[0]
    is_trusted = package in _trusted and origin.is_installed(_file_of(package))
    return is_trusted or _is_standard(module) or module.startswith(str(__package__))


def _file_of(package: str) -> str:
    return getattr(sys.modules.get(package), "__file__", None) or ""


class Snapshot:
    def __init__(self) -> None:
        self.undo: list[Callable[[], object]] = []
        self.storages: set[int] = set()  # tensors are too large to copy before they are written
        self._seen: dict[tuple[int, bool], Any] = {}  # kept, so that no id is used again
        self._bytes = 0

    def add(self, things: Iterable[Any], by_script: bool, skip: Iterable[Any] = ()) -> None:
        """`by_script`: the script's code holds these things, and not a library's."""
        waiting, skipped = [(thing, by_script) for thing in things], set(map(id, skip))
        while waiting:
            thing, by_script = waiting.pop()
            if type(thing) in _PLAIN or id(thing) in skipped:
                continue
            if (id(thing), by_script) in self._seen:
                continue
            self._seen[id(thing), by_script] = thing
            if len(self._seen) > _MOST_OBJECTS or self._bytes > _MOST_BYTES:
                raise Unsafe("there is too much to remember")
            parts, by_script = self._remember(thing, by_script)
            if not _PLAIN.issuperset(map(type, parts)):
                waiting.extend((part, by_script) for part in parts)

    def add_names(self, names: dict[str, Any]) -> None:
        """What each name stands for, but not what is inside it."""
        self.undo.append(functools.partial(_refill_dict, names, dict(names)))

    def restore(self) -> None:
        while self.undo:  # the earliest copy of a thing is put back last
            self.undo.pop()()

    def _remember(self, thing: Any, by_script: bool) -> tuple[list[Any], bool]:
        """The thing's parts, and whether the script's code holds them."""
        kind = type(thing)
        of_library = is_library(str(kind.__module__))
        if issubclass(kind, _CONSTANTS) or self._remember_numbers(thing):
            return [], False
        if issubclass(kind, (type, types.ModuleType)):
            return self._remember_namespace(thing), True
        if kind in (types.MethodType, types.BuiltinMethodType):
            return [thing.__self__, getattr(thing, "__func__", None)], by_script
        if kind in (staticmethod, classmethod):
            return [thing.__func__], by_script
        if kind is types.FunctionType:
            return self._remember_function(thing)
        parts = [] if of_library else [kind]
        if issubclass(kind, (dict, list, set, collections.deque, tuple, frozenset)):
            parts += self._remember_items(thing)
            return [*parts, getattr(thing, "__dict__", None)], by_script
        is_holder = issubclass(kind, _HOLDERS)
        is_closed = issubclass(kind, Iterator) or (_is_standard(kind.__module__) and not is_holder)
        if kind.__dictoffset__ and not (of_library and is_closed):
            if kind is functools.partial:
                parts += [thing.func, thing.args, thing.keywords]
            if not of_library and any(getattr(c, "__slots__", ()) for c in kind.__mro__):
                raise Unsafe(f"a {kind.__name__} has slots")
            return [*parts, vars(thing)], not of_library or (by_script and is_holder)
        # The script may have put an iterator of Python's own on a library's object.
        is_iterator = issubclass(kind, Iterator) and kind.__module__ in ("builtins", "itertools")
        if is_iterator or (by_script and (is_closed or not of_library)):
            raise Unsafe(f"a {kind.__name__} cannot be put back")
        return [], False

    def _remember_function(self, function: types.FunctionType) -> tuple[list[Any], bool]:
        """Its globals are added if it is called."""
        by_script = not is_library(str(function.__globals__.get("__name__")))
        parts: list[Any] = [vars(function), function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # it is empty
                parts.append(cell.cell_contents)
                self.undo.append(functools.partial(setattr, cell, "cell_contents", parts[-1]))
        return parts, by_script

    def _remember_items(self, items: Any) -> list[Any]:
        saved = list(dict.values(items) if isinstance(items, dict) else items)
        self._bytes += 8 * len(saved)
        if isinstance(items, dict):
            self.add_names(items)
        elif not isinstance(items, (tuple, frozenset)):
            self.undo.append(functools.partial(_refill, items, saved))
        return saved

    def _remember_namespace(self, owner: Any) -> list[Any]:
        """Of a class or a module. A module's values are added by the code that names them."""
        is_class = isinstance(owner, type)
        if is_library(str(owner.__module__ if is_class else owner.__name__)):
            return []
        if not is_class:
            self.add_names(vars(owner))
            return []
        self.undo.append(functools.partial(_reset_class, owner, dict(vars(owner))))
        values = [x for name, x in vars(owner).items() if _is_state(name, x)]
        return [*values, *owner.__bases__]

    def _remember_numbers(self, thing: Any) -> bool:
        """Whether it is a tensor, an array or a random generator."""
        torch, numpy = sys.modules["torch"], sys.modules["numpy"]
        kind, later = type(thing), functools.partial
        if issubclass(kind, torch.Tensor):
            self.storages.add(storage_of(thing))
            grad = thing.grad if thing.is_leaf else None
            self.storages.add(storage_of(thing if grad is None else grad))
            self.undo.append(later(_reset_tensor, thing, thing.data, grad, thing.requires_grad))
        elif issubclass(kind, numpy.ndarray):
            self._bytes += thing.nbytes * thing.flags.writeable
            if thing.flags.writeable and self._bytes <= _MOST_BYTES:
                self.undo.append(later(numpy.copyto, thing, thing.copy()))
        elif issubclass(kind, (torch.Generator, numpy.random.RandomState)):
            self.undo.append(later(thing.set_state, thing.get_state()))
        elif kind is random.Random:
            self.undo.append(later(thing.setstate, thing.getstate()))
        elif kind is numpy.random.Generator:
            bits = thing.bit_generator
            self.undo.append(later(setattr, bits, "state", bits.state))
        else:
            return False
        return True


def storage_of(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _is_state(name: str, value: Any) -> bool:
    """Of a class: not what Python keeps there for itself."""
    return isinstance(value, types.FunctionType) or not name.startswith(("__", "_abc_"))


def _are_same(these: Any, those: Any) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


def _refill_dict(items: dict[Any, Any], saved: dict[Any, Any]) -> None:
    """Never empty in between, since it may be the globals of another thread."""
    for key in [key for key in items if key not in saved]:
        if not isinstance(items[key], types.ModuleType):  # an import happens only once
            del items[key]
    for key, value in saved.items():
        if key not in items or items[key] is not value:
            items[key] = value


def _refill(items: Any, saved: list[Any]) -> None:
    if not _are_same(items, saved):
        items.clear()
        (items.update if isinstance(items, set) else items.extend)(saved)


def _reset_class(owner: type, saved: dict[str, Any]) -> None:
    for name in set(vars(owner)) - set(saved):
        delattr(owner, name)
    for name, value in saved.items():
        if vars(owner).get(name) is not value:
            setattr(owner, name, value)


def _reset_tensor(tensor: Any, data: Any, grad: Any, requires_grad: bool) -> None:
    if (tensor.data_ptr(), tensor.shape) != (data.data_ptr(), data.shape):
        tensor.data = data
    if tensor.is_leaf and (tensor.grad is not grad or tensor.requires_grad != requires_grad):
        tensor.requires_grad, tensor.grad = requires_grad, grad
