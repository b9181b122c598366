"""Runs one command, and leaves none of its processes behind.

    python supervisor.py FD COMMAND...

FD is a descriptor to hand on to the command, or -1. The tree is ended when the command exits, on
a signal, and when standard input has a byte or ends, as it does when autoft is killed. The exit
status is the command's, as a shell would give it, or STOPPED if the command had not exited.

This file runs alone, without autoft on the path.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

GRACE = 3.0  # seconds between SIGTERM and SIGKILL
UPLOADER = b"(wandb-core"  # closes the W&B run for the script, and then ends by itself
UPLOAD_GRACE = 10.0
STOPPED = 128 + signal.SIGTERM
CANNOT_START = 127
PR_SET_CHILD_SUBREAPER = 36
PIPE = "AUTOFT_PIPE"  # see runtime/channel.py
SUPERVISOR = "AUTOFT_SUPERVISOR"  # there too
ISOLATION = "AUTOFT_ISOLATION"  # see runtime/isolation/policy.py
ROWS, COLUMNS = 50, 160  # wide, so that a script which fits its lines cuts no score off
ENDING_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGBREAK")
    if hasattr(signal, name)
]
Child = subprocess.Popen[bytes]


def make_autoft_importable() -> None:
    """Only this package is wanted, and not what else is installed beside it."""
    package = sys.modules["autoft"] = type(sys)("autoft")
    package.__path__ = [os.path.dirname(os.path.dirname(__file__))]


def name_of_output() -> str:
    """Lets any process of the tree write to our stdout, wherever its own was redirected."""
    if sys.platform == "linux":
        return f"{os.fstat(1).st_ino} /proc/{os.getpid()}/fd/1"
    return " " if sys.platform == "win32" else ""  # Windows drops a variable that is empty


def start_guarded(start: Callable[[], Child]) -> Child:
    if sys.platform == "linux" and ISOLATION in os.environ:
        make_autoft_importable()
        from autoft.isolation import guard

        return guard.start_guarded(start)
    return start()


if sys.platform == "linux":

    def adopt_orphans() -> None:
        """Daemons become our children and not init's, so `wait_for` sees the last of them go."""
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def wait_for(child: Child, news: "SimpleQueue[int]") -> None:
        while True:
            try:
                pid, status = os.wait()
            except ChildProcessError:
                return
            if pid == child.pid:
                child.returncode = os.waitstatus_to_exitcode(status)
                news.put(child.returncode)

    def signal_tree(force: bool, below: int = 0) -> float:
        """Of this process, or of another. Returns how long to wait before force is used."""
        children: dict[int, list[int]] = {}
        uploaders = set()
        for name in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{name}/stat", "rb") as file:
                    head, _, fields = file.read().rpartition(b")")
                parent = int(fields.split()[1])
            except (OSError, IndexError):
                continue
            children.setdefault(parent, []).append(int(name))
            if head.endswith(UPLOADER):
                uploaders.add(int(name))
        tree = children.pop(below or os.getpid(), [])
        for pid in tree:
            tree.extend(children.pop(pid, []))
            if force or pid not in uploaders:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL if force else signal.SIGTERM)
        return UPLOAD_GRACE if uploaders.intersection(tree) else GRACE

elif sys.platform == "win32":

    def adopt_orphans() -> None:
        make_autoft_importable()
        from autoft.processes import windows

        windows.start_job()

    def wait_for(child: Child, news: "SimpleQueue[int]") -> None:
        from autoft.processes import windows

        news.put(child.wait())
        while windows.descendants():
            time.sleep(0.02)

    def signal_tree(force: bool) -> None:
        """Windows has no signal that asks a process to end."""
        from autoft.processes import windows

        windows.end_descendants(STOPPED)

else:

    def adopt_orphans() -> None:
        """Not possible here. autoft sweeps for orphans by their marker after each trial."""

    def wait_for(child: Child, news: "SimpleQueue[int]") -> None:
        news.put(child.wait())

    def signal_tree(force: bool) -> float:
        import psutil

        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                process.kill() if force else process.terminate()
        return GRACE


def empty_terminal() -> int:
    """A standard input that has a size, for `stty size`, and is always at its end."""
    if sys.platform == "win32":
        return subprocess.DEVNULL
    import termios

    try:
        keyboard, terminal = os.openpty()
        termios.tcsetwinsize(terminal, (ROWS, COLUMNS))
        settings = termios.tcgetattr(terminal)
        settings[3] &= ~termios.ECHO
        termios.tcsetattr(terminal, termios.TCSANOW, settings)
    except (OSError, termios.error):  # a sandbox may have no terminals
        return subprocess.DEVNULL

    def press_ctrl_d() -> None:
        """Each read takes one. The write waits while the terminal's queue is full."""
        with suppress(OSError):
            while True:
                os.write(keyboard, b"\x04" * 1024)

    threading.Thread(target=press_ctrl_d, daemon=True).start()
    os.environ.setdefault("TERM", "dumb")  # tput answers nothing without one
    return terminal


def supervise(handed_on: list[int], command: list[str]) -> int:
    news: SimpleQueue[int] = SimpleQueue()

    def watch_input() -> None:
        os.read(0, 1)
        news.put(STOPPED)

    for number in ENDING_SIGNALS:
        signal.signal(number, lambda *_: news.put(STOPPED))
    adopt_orphans()
    os.environ[PIPE] = name_of_output()
    os.environ[SUPERVISOR] = str(os.getpid())
    stdin = empty_terminal()
    try:
        child = start_guarded(
            lambda: subprocess.Popen(
                command, stdin=stdin, pass_fds=handed_on, start_new_session=True
            )
        )
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        return CANNOT_START
    for descriptor in handed_on:
        os.close(descriptor)
    waiter = threading.Thread(target=wait_for, args=(child, news))
    waiter.start()
    threading.Thread(target=watch_input, daemon=True).start()

    status = news.get()
    waiter.join(0.005)
    if child.returncode is not None:  # it exited before anything was sent to it
        status = child.returncode
    force = False
    while waiter.is_alive():
        grace = signal_tree(force)
        waiter.join(0.05 if force else grace)
        force = True
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    descriptor = int(sys.argv[1])
    os._exit(supervise([descriptor] if descriptor >= 0 else [], sys.argv[2:]))
