"""Applies frameworks/LIBRARY.py or stdlib/LIBRARY.py once the script has imported that library.

Each of those files has `PATCHES`: module names, each with a function that takes the module.
`TESTED` names the release that they have run with. A failing patch never fails the training.
"""

from __future__ import annotations

import os
import sys

from . import channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_pending: dict[str, list[Callable[[Any], None]]] = {}
_libraries: dict[str, str] = {}  # those with a file that is not loaded yet, and its folder
_failed: set[str] = set()


def safely(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls a function of ours. Its first error is sent to autoft, and none is raised."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        where = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        if where not in _failed:
            _failed.add(where)
            tested = getattr(sys.modules.get(function.__module__), "TESTED", "")
            hint = f" (autoft was tested with {tested})" if tested else ""
            channel.send("error", where=where, error=repr(error)[:300] + hint)
        return None


def wrap(
    owner: Any,
    name: str,
    before: Callable[..., object] | None = None,
    after: Callable[..., object] | None = None,
) -> None:
    """`before` gets the arguments of each call. `after` gets its result, then its arguments."""
    import functools

    original = getattr(owner, name)

    @functools.wraps(original)
    def observed(*args: Any, **kwargs: Any) -> Any:
        if before:
            safely(before, *args, **kwargs)
        result = original(*args, **kwargs)
        if after:
            safely(after, result, *args, **kwargs)
        return result

    setattr(owner, name, observed)


def replace(owner: Any, name: str, call: Callable[..., Any]) -> None:
    """`call` runs in the function's place. It gets the original, and then the arguments."""
    import functools

    original = getattr(owner, name)

    @functools.wraps(original, updated=() if isinstance(original, type) else ("__dict__",))
    def replaced(*args: Any, **kwargs: Any) -> Any:
        return call(original, *args, **kwargs)

    setattr(owner, name, replaced)


def after_import(module: str, patch: Callable[[Any], None]) -> None:
    if module in sys.modules:
        safely(patch, sys.modules[module])
    else:
        _pending.setdefault(module, []).append(patch)
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)


def watch_imports() -> None:
    for folder in ("frameworks", "stdlib"):
        for name in os.listdir(os.path.join(os.path.dirname(__file__), folder)):
            if name.endswith(".py") and name[0] != "_":
                _libraries[name[:-3]] = folder
    sys.meta_path.insert(0, _Finder)
    for library in _libraries.keys() & sys.modules:  # a .pth file or sitecustomize imported it
        safely(_load_patches, library)


def _load_patches(library: str) -> None:
    file = __import__(f"{__package__}.{_libraries.pop(library)}.{library}", fromlist=["PATCHES"])
    for module, patch in file.PATCHES.items():
        after_import(module, patch)


class _Finder:
    """Finds no module itself. It has the other finders' loader tell us when it is done."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        if name in _libraries:
            safely(_load_patches, name)
        if name not in _pending:
            return None
        patches = _pending.pop(name)  # so that a finder like this one does not call us back
        try:
            for finder in sys.meta_path:
                spec: Any = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
                if spec:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _Loader(spec.loader, name)
                    return spec
            return None
        finally:
            _pending[name] = patches


class _Loader:
    def __init__(self, loader: Any, name: str) -> None:
        self._loader, self._name = loader, name

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for patch in _pending.pop(self._name, []):
            safely(patch, sys.modules.get(self._name, module))
