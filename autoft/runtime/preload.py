"""Holds `python SCRIPT` just before the script: does its imports, then waits for its arguments.

The interpreter itself runs the script afterwards, so `__main__`, tracebacks and the exit status
are those of a cold start.
"""

from __future__ import annotations

import atexit
import gc
import io
import marshal
import os
import sys

PLAN = "AUTOFT_PRELOAD"  # lines: the channel's descriptor, then an import statement each
ANSWERS = 42  # the exit status when the plan is empty, to show that the hook is loaded


def preload(statements: list[str]) -> bool:
    """Whether the imports ran, and touched neither a module of the user's nor a GPU."""
    home = os.path.dirname(os.path.realpath(sys.argv[0]))
    on_path = [] if getattr(sys.flags, "safe_path", False) else [home]
    sys.path[:0] = on_path
    try:
        for statement in statements:
            exec(statement, {"__name__": "__main__"})
    except BaseException:
        return False
    for folder in on_path:
        sys.path.remove(folder)  # the interpreter puts it there once we return
    for name, module in list(sys.modules.items()):
        if "." not in name:
            file = str(getattr(module, "__dict__", {}).get("__file__"))
            if file in (os.path.join(home, name + ".py"), os.path.join(home, name, "__init__.py")):
                return False
    return not ("torch.cuda" in sys.modules and sys.modules["torch.cuda"].is_initialized())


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


def hold(as_started: dict[str, str]) -> None:
    """Returns when the trial's arguments and variables are in place."""
    try:
        _hold(as_started)
    except BaseException as error:  # site would go on, and run the script with no arguments
        try:
            print(f"autoft could not hand over to the script: {error!r}", file=sys.stderr)
        finally:
            os._exit(1)


def _hold(as_started: dict[str, str]) -> None:
    plan = os.environ.pop(PLAN)
    if not plan:
        os._exit(ANSWERS)
    channel, *statements = plan.split("\n")
    atexit.register(thaw_if_finalizers_are_due)  # the first to register runs last
    if statements and not preload(statements):
        as_started[PLAN] = channel  # start again, and leave the imports to the script
        os.execve(sys.executable, [sys.executable, *sys.argv], as_started)
    freeze_imports()
    with open(int(channel), "rb") as file:
        arguments, variables = marshal.load(file)
    sys.argv.extend(arguments)
    getattr(sys, "orig_argv", []).extend(arguments)
    os.environ.update(variables)
