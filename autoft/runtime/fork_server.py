"""Holds `python SCRIPT` just before the script: does its imports once, and forks for each trial.

In the fork the interpreter itself goes on to run the script, so `__main__`, tracebacks and the exit
status are those of a cold start. processes/forks.py is the other end.
"""

from __future__ import annotations

import atexit
import marshal
import os
import sys

from . import channel, preload

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PLAN = "AUTOFT_FORK_SERVER"  # lines: the socket's descriptor, then an import statement each
ANSWERS = 42  # the exit status when the plan is empty, to show that this interpreter can serve
# A message to autoft is one of these bytes and a number.
IMPORTED, READY, FORKED, EXITED, ALL_GONE = b"i", b"r", b"f", b"x", b"g"
NUMBER_BYTES = 4
_PR_SET_CHILD_SUBREAPER = 36


def serve() -> None:
    """Returns only in a fork, with its trial's arguments and variables in place."""
    try:
        _serve()
    except KeyboardInterrupt:  # a batch system may signal every process
        os._exit(130)
    except BaseException as error:  # site would go on, and run the script with no arguments
        try:
            print(f"autoft could not hand over to the script: {error!r}", file=sys.stderr)
        finally:
            os._exit(1)


def _serve() -> None:
    import _socket
    import ctypes

    # A trial's daemons become our children, so `_wait_for` sees the last of them go.
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        os._exit(1)
    if not (plan := os.environ.pop(PLAN)):
        os._exit(ANSWERS)
    descriptor, *statements = plan.split("\n")
    os.set_inheritable(int(descriptor), False)
    autoft = _socket.socket(fileno=int(descriptor))
    folder, terminal, nowhere = os.getcwd(), _terminal_settings(), os.open(os.devnull, os.O_WRONLY)
    atexit.register(preload.thaw_if_finalizers_are_due)  # the first to register runs last
    if not preload.load(statements, lambda: _tell(autoft, IMPORTED)):
        os._exit(1)
    preload.freeze_imports()
    sys.stdout.flush()
    sys.stderr.flush()
    _tell(autoft, READY, server := os.getpid())
    while True:
        arguments, variables = _next_trial(autoft)
        if (trial := preload.fork()) == 0:
            break
        _tell(autoft, FORKED)
        _wait_for(trial, autoft)
        if _terminal_settings() != terminal:  # a new server has a new terminal
            os._exit(0)
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)
        _tell(autoft, ALL_GONE)
    autoft.close()
    os.close(nowhere)
    os.setsid()
    os.chdir(folder)  # it has been made anew
    sys.argv.extend(arguments)
    getattr(sys, "orig_argv", []).extend(arguments)
    os.environ.update(variables)
    os.environ[channel.SUPERVISOR] = str(server)
    os.environ[channel.PIPE] = f"{os.fstat(1).st_ino} /proc/{server}/fd/1"
    preload.renew()


def _tell(autoft: Any, kind: bytes, number: int = 0) -> None:
    autoft.sendall(kind + number.to_bytes(NUMBER_BYTES, "little"))


def _next_trial(autoft: Any) -> Any:
    """Its arguments and variables. Its stdout and stderr become ours."""
    import _socket

    size, extras, _, _ = autoft.recvmsg(NUMBER_BYTES, _socket.CMSG_SPACE(8), _socket.MSG_WAITALL)
    if not size:
        os._exit(0)
    for number, descriptor in enumerate(memoryview(extras[0][2]).cast("i"), 1):
        os.dup2(descriptor, number)
        os.close(descriptor)
    return marshal.loads(autoft.recv(int.from_bytes(size, "little"), _socket.MSG_WAITALL))


def _wait_for(trial: int, autoft: Any) -> None:
    """And for all that it has started. The status is told as a shell would give it."""
    while True:
        try:
            pid, status = os.wait()
        except ChildProcessError:
            return
        if pid == trial:
            code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
            _tell(autoft, EXITED, code)


def _terminal_settings() -> object:
    import termios

    try:
        return termios.tcgetattr(0), os.get_blocking(0)
    except termios.error:  # a sandbox may have no terminals
        return None
