"""Extra validations for a training that would show its first score too late to be stopped.

They run on part of the validation set, feed early stopping, and are never a trial's score.
All that one changes is put back. It is given up just before it would do what cannot be put back.
"""

from __future__ import annotations

import contextlib
import functools
import io
import logging
import random
import sys
import threading
import types
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import channel, origin
from .audit import opens_to_write
from .snapshot import Snapshot, Unsafe, is_library, storage_of

SHARES = (0.1, 0.25, 0.5)  # of the training
# A forward pass costs a third to a half of a training step. So three validations, each on this
# share of the examples that the whole training sees, add 2.5% to 4%.
EXAMPLES_SHARE = 0.025
LEAST_EXAMPLES = 16

# The ways out of the process, or to another thread: built-in calls, audit events, our own events.
_WRITES = frozenset(("print", "write", "writelines", "writerow", "writerows", "send", "sendall"))
_OUTSIDE = ("os.", "shutil.", "socket.", "sqlite3.", "subprocess.", "_thread.start")
_READS = ("os.listdir", "os.scandir", "os.walk")
_RESULTS = ("metrics", "step", "write", "append", "saved")
_watchers: dict[int, _Watcher] = {}  # by thread


def is_due(step: int, total_steps: float, own_validations: float) -> bool:
    if not channel.setting("early_validations") or own_validations > 1:
        return False
    return step < total_steps and step in [round(share * total_steps) for share in SHARES]


def can_hide(device: Any) -> bool:
    """Whether this device's random generator can be put back."""
    return device.type in ("cpu", "cuda")


def without_a_trace(
    validate: Callable[[], dict[str, Any]], roots: Iterable[Any], unused: Mapping[str, Any]
) -> dict[str, Any]:
    """The metrics, or none if it was given up. `roots` lead to all that a library may change.

    `unused` has attributes that no library touches here. One is remembered if the script names it.
    """
    if sys.getprofile():  # the script's profiler, which we could not hand back
        return {}
    _listen()
    watcher, metrics = _Watcher(unused), {}
    with contextlib.ExitStack() as stack, contextlib.suppress(Unsafe):
        _set_aside_global_state(stack)
        stack.callback(watcher.snapshot.restore)
        watcher.snapshot.add(roots, by_script=False, skip=unused.values())
        with _copy_before_writing(watcher.snapshot):
            _watchers[threading.get_ident()] = watcher
            sys.setprofile(watcher.on_call)
            try:
                metrics = validate()
            finally:
                sys.setprofile(None)
                del _watchers[threading.get_ident()]
    return {} if watcher.has_refused else metrics


def _set_aside_global_state(stack: contextlib.ExitStack) -> None:
    torch, numpy = sys.modules["torch"], sys.modules["numpy"]
    if hasattr(getattr(torch, "compiler", None), "set_stance"):
        stack.enter_context(torch.compiler.set_stance("force_eager"))
    elif any(getattr(sys.modules.get("torch._dynamo.utils"), "counters", {}).values()):
        raise Unsafe("it would compile more graphs")
    stack.callback(random.setstate, random.getstate())
    stack.callback(numpy.random.set_state, numpy.random.get_state())
    devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    stack.enter_context(torch.random.fork_rng(devices))
    stack.enter_context(torch.no_grad())
    # A log line, a warning or a late import is no reason to give up.
    stack.callback(logging.disable, logging.root.manager.disable)
    logging.disable()
    stack.enter_context(warnings.catch_warnings())
    warnings.simplefilter("ignore")
    stack.callback(setattr, sys, "dont_write_bytecode", sys.dont_write_bytecode)
    sys.dont_write_bytecode = True


def _copy_before_writing(snapshot: Snapshot) -> Any:
    """Sees each of PyTorch's operations, and keeps the old values of a remembered tensor."""

    def dispatch(_: Any, operation: Any, __: Any, args: Any = (), named: Any = None) -> Any:
        named, schema = named or {}, operation._schema
        is_batch_norm = "batch_norm" in schema.name  # it does not declare that it writes
        arguments = schema.arguments if schema.is_mutable or is_batch_norm else ()
        for place, argument in enumerate(arguments):
            is_written = argument.alias_info and argument.alias_info.is_write
            if is_written or argument.name.startswith("running_"):
                value = args[place] if place < len(args) else named.get(argument.name)
                for tensor in value if isinstance(value, (list, tuple)) else [value]:
                    if tensor is not None and storage_of(tensor) in snapshot.storages:
                        snapshot.undo.append(functools.partial(tensor.data.copy_, tensor.clone()))
        return operation(*args, **named)

    base = sys.modules["torch.utils._python_dispatch"].TorchDispatchMode
    return type("CopyBeforeWriting", (base,), {"__torch_dispatch__": dispatch})()


class _Watcher:
    """Sees each call before it runs, and remembers what the script's own code can reach."""

    def __init__(self, unused: Mapping[str, Any]) -> None:
        self.snapshot, self.has_refused, self._unused = Snapshot(), False, unused
        self._allowed: types.FrameType | None = None  # all that happens until it returns
        self._known: set[types.CodeType] = set()

    def on_call(self, frame: types.FrameType, event: str, called: Any) -> None:
        try:
            if event == "call" and not self._allowed:
                self._on_function(frame)
            elif event == "c_call" and called.__name__ in _WRITES:
                if not isinstance(called.__self__, (io.BytesIO, io.StringIO)):
                    self.refuse(called.__name__)
            elif event == "c_call" and "set_" in called.__name__ and not self._allowed:
                self._remember_setting(called)
            elif event == "return" and frame is self._allowed:
                self._allowed = None
        except BaseException as error:
            self.has_refused = True
            raise Unsafe(*error.args) from error

    def refuse(self, what: str) -> None:
        if not self._allowed:
            self.has_refused = True
            raise Unsafe(f"{what} cannot be put back")

    def _remember_setting(self, setter: Any) -> None:
        """One of PyTorch's, such as cudnn.benchmark. Each `set_X` of its core has a `get_X`."""
        core, name = sys.modules["torch._C"], setter.__name__.lstrip("_").replace("set_", "get_", 1)
        getter = getattr(core, f"_{name}", None) or getattr(core, name, None)
        if getter and getattr(core, setter.__name__, None) is setter:
            with contextlib.suppress(TypeError):  # it takes a device, and a `with` puts it back
                self.snapshot.undo.append(functools.partial(_reset, getter, setter, getter()))

    def _on_function(self, frame: types.FrameType) -> None:
        module = str(frame.f_globals.get("__name__"))
        if frame.f_code is channel.send.__code__:
            if frame.f_locals["kind"] in _RESULTS:
                self.refuse(frame.f_locals["kind"])
            self._allowed = frame
        elif frame.f_code.co_name == "<module>" and "__file__" in frame.f_globals:
            if origin.is_users(frame.f_code.co_filename):
                self.refuse("an import of the script's")
            self._allowed = frame  # half an import may break a library
        elif module == "queue":
            self.refuse("work for another thread")
        elif not is_library(module) and frame.f_code not in self._known:
            self._on_scripts_function(frame)

    def _on_scripts_function(self, frame: types.FrameType) -> None:
        """Its arguments are new, or came from what is remembered already."""
        code = frame.f_code
        self._known.add(code)
        self.snapshot.add_names(frame.f_globals)
        held = _named(code.co_names, frame.f_globals)
        held += [self._unused[name] for name in code.co_names if name in self._unused]
        self.snapshot.add(held, by_script=True)


def _reset(getter: Any, setter: Any, value: Any) -> None:
    if getter() != value:
        setter(value)


def _named(names: tuple[str, ...], space: dict[str, Any]) -> list[Any]:
    """The values of these names, also in those of the script's modules that they lead to."""
    found: list[Any] = []
    spaces = [space, *(vars(sys.modules[name]) for name in names if name in sys.modules)]
    for space in spaces:
        if is_library(str(space.get("__name__"))):
            continue
        found.append(sys.modules.get(str(space.get("__name__"))))
        for value in [space[name] for name in names if name in space]:
            found.append(value)
            if isinstance(value, types.ModuleType) and all(vars(value) is not s for s in spaces):
                spaces.append(vars(value))
    return found


@functools.lru_cache(maxsize=None)
def _listen() -> None:
    """Once, since an audit hook cannot be removed."""

    def on_event(event: str, args: tuple[Any, ...]) -> None:
        if _watchers and (watcher := _watchers.get(threading.get_ident())):
            is_outside = event.startswith(_OUTSIDE) and event not in _READS
            if is_outside or opens_to_write(event, args):
                watcher.refuse(event)

    sys.addaudithook(on_event)
