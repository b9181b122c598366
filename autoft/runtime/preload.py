"""Does a script's imports in the fork server, and makes a fork look as if it had done them."""

from __future__ import annotations

import gc
import io
import os
import sys

from . import audit, origin, patching
from .isolation import current

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_FORK_SAFE_THREADS = {"jemalloc_bg_thd\n"}  # pyarrow's allocator does without it in a fork

_importing = False
_made: dict[str, bytes | None] = {}  # by the imports in the private copy; None for a folder
_unseeded: dict[int, Any] = {}  # random generators, by id


def load(statements: list[str], on_safe: Callable[[], None]) -> bool:
    """Calls `on_safe` after each import that leaves the process fit to fork. False if one won't."""
    global _importing
    if not statements:
        return True
    home = os.getcwd() if sys.argv[0] == "-m" else os.path.dirname(os.path.realpath(sys.argv[0]))
    on_path = [] if getattr(sys.flags, "safe_path", False) else [home]
    sys.path[:0] = on_path
    sys.addaudithook(_note_writes)
    patching.after_import("random", _note_generators)
    _importing, descriptors = True, _descriptors()
    for statement in statements:
        before = set(sys.modules)
        exec(statement, {"__name__": "__main__"})
        modules = [module for name, module in sys.modules.copy().items() if name not in before]
        if any(map(_is_users, modules)) or _descriptors() != descriptors or not _can_fork():
            return False
        on_safe()
    _importing = False
    for folder in on_path:
        sys.path.remove(folder)  # the interpreter puts it there once we return
        sys.path_importer_cache.pop(folder, None)
    _keep_what_was_made()
    return True


def renew() -> None:
    """In the fork. Python itself seeds the generator behind `random.random` anew."""
    for path, content in _made.items():
        os.makedirs(path if content is None else os.path.dirname(path), exist_ok=True)
        if content is not None:
            with open(path, "wb") as file:
                file.write(content)
    for generator in list(_unseeded.values()):
        generator.seed()
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()


def _is_users(module: Any) -> bool:
    """Such a module may do anything, and may differ from trial to trial."""
    file: Any = getattr(module, "__dict__", {}).get("__file__")
    is_file = isinstance(file, str) and os.path.isabs(file) and file not in _made
    return is_file and origin.is_users(file)


def _descriptors() -> set[str]:
    """All trials would share a file or a socket that stays open. CUDA opens some when it starts."""
    return set(os.listdir("/proc/self/fd"))


def _can_fork() -> bool:
    """A fork lacks the other threads, and cannot use a CUDA that its parent has started."""
    if "torch.cuda" in sys.modules and sys.modules["torch.cuda"].is_initialized():
        return False
    if _has_threads():  # OpenBLAS ends its threads at a fork, and starts them when it needs them
        if (child := fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:  # no import has left a process behind
        return not _has_threads()
    return False


def _has_threads() -> bool:
    for thread in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
        try:
            with open(f"/proc/self/task/{thread}/comm") as file:
                if file.read() not in _FORK_SAFE_THREADS:
                    return True
        except OSError:  # it has just ended
            continue
    return False


def fork() -> int:
    """Without Python's warning about threads, which have been looked at."""
    import warnings

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return os.fork()


def _note_generators(module: Any) -> None:
    """Libraries keep generators of their own, as for the names of files in a shared cache."""
    original = module.Random.seed

    def seed(self: Any, a: Any = None, *args: Any, **kwargs: Any) -> None:
        if _importing and a is None:
            _unseeded[id(self)] = self
        elif _importing:
            _unseeded.pop(id(self), None)
        original(self, a, *args, **kwargs)

    module.Random.seed = seed


def _note_writes(event: str, args: tuple[Any, ...]) -> None:
    writes = _importing and (event == "os.mkdir" or audit.opens_to_write(event, args))
    if writes and current.is_path(args[0]) and "__pycache__" not in os.fsdecode(args[0]):
        _made[current.absolute(args[0])] = None


def _keep_what_was_made() -> None:
    """Each trial has a new private copy, which lacks a temporary folder that an import made."""
    for path in list(_made):
        if not (current.is_private(path) and os.path.exists(path)):
            del _made[path]
        elif os.path.isfile(path):
            with open(path, "rb") as file:
                _made[path] = file.read()


def freeze_imports() -> None:
    """Spares the exit a second of taking torch apart, during which the GPU would stay taken."""
    anchor: list[object] = [sys.modules["__main__"]]
    anchor.append(anchor)  # a module that outlives the teardown has its globals released by it
    gc.freeze()


def thaw_if_finalizers_are_due() -> None:
    """What frozen objects hold is never finalized, so an open file or the like undoes it."""
    newer = gc.get_objects()
    try:
        finalized = {kind for kind in set(map(type, newer)) if hasattr(kind, "__del__")}
        due = any(
            not (isinstance(thing, io.IOBase) and thing.closed)
            for thing in newer
            if type(thing) in finalized
        )
    except Exception:
        due = True
    if due:
        gc.unfreeze()
