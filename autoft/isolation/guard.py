"""The first wall: shows every program of a trial the trial's view of the disk.

It runs in the supervisor. The kernel holds each call that takes a path. Where the path leads to
the right place by itself, the call goes on; otherwise the guard makes it there, and answers.
"""

import ctypes
import errno
import os
import signal
import stat
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from autoft.isolation import calls, landlock, seccomp
from autoft.isolation.seccomp import EMPTY_PATH, Call
from autoft.runtime.isolation.policy import MEMORY, SYSTEM, USERS, Policy, is_inside
from autoft.runtime.isolation.view import (
    CREATE,
    ENTRY,
    READ,
    WRITE,
    RefusedError,
    View,
    use_of_open,
)

WITHOUT_LANDLOCK = "AUTOFT_WITHOUT_LANDLOCK"  # set by driver.py, to tell the two walls apart
_THREADS = 8  # a call may wait for a network disk, or for the other end of a named pipe
_AT_FDCWD = 2**32 - 100
_NO_FOLLOW, _FOLLOW = 0x100, 0x400
_USES = {"read": READ, "write": WRITE, "create": CREATE, "entry": ENTRY}
_SYSTEM = tuple(f"{folder}/" for folder in SYSTEM)
_MAX_BUFFER_BYTES = 1 << 16
_MAX_FOLDERS = 100_000
_IS_LINK, _UNKNOWN_TYPE = 10, 0
_ENTRY_HEAD = struct.Struct("16xHB")  # of struct linux_dirent64: its length and its type


def is_possible() -> bool:
    """Whether this machine lets a process hold its children's calls and read their memory."""
    with suppress(OSError), open("/proc/sys/kernel/yama/ptrace_scope") as file:
        if int(file.read()) > (1 if os.geteuid() else 2):
            return False
    listeners: SimpleQueue[int | None] = SimpleQueue()
    threading.Thread(target=lambda: listeners.put(seccomp.listen())).start()
    if (listener := listeners.get()) is not None:
        os.close(listener)
    return listener is not None


def start_guarded(start: Callable[[], subprocess.Popen[bytes]]) -> subprocess.Popen[bytes]:
    """Calls `start` behind both walls. Call it from the main thread, before any other runs."""
    policy = Policy.from_environment()
    assert policy
    if WITHOUT_LANDLOCK not in os.environ:
        landlock.restrict(policy.writable())  # the guard's own threads are behind it too
    if not policy.guarded:
        return start()
    listeners: SimpleQueue[int | None] = SimpleQueue()
    results: SimpleQueue[subprocess.Popen[bytes] | Exception] = SimpleQueue()

    def filter_and_start() -> None:  # on a thread of its own, since a filter cannot be taken off
        listeners.put(listener := seccomp.listen())
        try:
            if listener is None:
                raise OSError(errno.ENOSYS, "the kernel has refused the guard")
            results.put(start())
        except Exception as error:
            results.put(error)

    # Before Python 3.11.5, vfork keeps the GIL, which the guard needs to let the child's exec pass.
    vars(subprocess)["_USE_VFORK"] = False
    threading.Thread(target=filter_and_start, daemon=True).start()
    if (listener := listeners.get()) is not None:
        guard = _Guard(View(policy))
        for _ in range(_THREADS):
            threading.Thread(target=guard.serve, args=(listener,), daemon=True).start()
    if isinstance(result := results.get(), Exception):
        raise result
    os.umask(0)  # each call is made with its own process's
    return result


class _Guard:
    def __init__(self, view: View) -> None:
        self._view = view
        self._seen_folders: dict[tuple[int, str], str] = {}  # by process and path
        self._handlers: dict[str, Callable[[Call], None]] = {
            "open": self._open,
            "creat": self._open,
            "openat": self._open,
            "chdir": self._change_folder,
            "execve": self._execute,
            "getdents64": self._list,
        }

    def serve(self, listener: int) -> None:
        while True:
            try:
                call = Call(listener)
            except OSError:  # its process was ended meanwhile, or no process is left
                time.sleep(0.001)
                continue
            try:
                self._handlers.get(call.name, self._make_call)(call)
            except Exception as error:  # the call must get an answer, or its process waits for ever
                if isinstance(error, RefusedError):
                    print(error.strerror, file=sys.stderr, flush=True)
                call.finish(error=getattr(error, "errno", None) or errno.EIO)
            finally:
                call.close()

    def _place(self, call: Call, path: str, use: str, follow: bool) -> str | None:
        """None if the kernel finds that place by itself."""
        place = self._view.prepare(path, use, follow, str(call.pid))
        is_system = all(p.startswith(_SYSTEM) and not is_inside(p, MEMORY) for p in (path, place))
        if place == path.replace("/./", "/") or is_system:
            return None
        return place

    def _open(self, call: Call) -> None:
        at = int(call.name == "openat")
        flags, mode = call.arguments[at + 1 : at + 3]
        if call.name == "creat":
            flags, mode = os.O_WRONLY | os.O_CREAT | os.O_TRUNC, flags
        flags %= 2**31
        path, use = _path(call, at, has_folder=bool(at)), use_of_open(flags)
        place = self._place(call, path, use, follow=not flags & os.O_NOFOLLOW)
        if flags & os.O_DIRECTORY and use == READ:
            place = self._same_folder_again(call, path, place)
        is_plain_read = use == READ and not flags & os.O_NOFOLLOW and not path.startswith(_SYSTEM)
        if place is None or (is_plain_read and _is_same_file(path, place)):  # the faster way
            call.proceed()
            return
        if flags & os.O_PATH:  # such a descriptor cannot be handed over
            if stat.S_IFMT(os.lstat(place).st_mode) not in (stat.S_IFDIR, stat.S_IFREG):
                call.proceed()
                return
            flags &= ~os.O_PATH
        mode = 0 if use == READ else _less_umask(call, mode % 0o10000)
        call.finish(call.give(os.open(place, flags, mode), flags))

    def _same_folder_again(self, call: Call, path: str, place: str | None) -> str | None:
        """`rm -r` climbs back by "..", and checks that it finds the very folder that it first saw.

        That may have been the user's, and have been copied since.
        """
        if len(self._seen_folders) > _MAX_FOLDERS:
            self._seen_folders.clear()
        name = self._view.users_name(os.path.normpath(place or path))
        first = self._seen_folders.setdefault((call.pid, name), place or path)
        return first if path.endswith("/..") else place

    def _make_call(self, call: Call) -> None:
        kinds = calls.ARGUMENTS[call.name]
        flags = call.arguments[kinds.index("flags")] if "flags" in kinds else 0
        on_descriptor = kinds[0] == "fd" or (
            kinds[0] == "at"
            and (not call.arguments[1] or (flags & EMPTY_PATH and not call.text(1)))
        )
        if on_descriptor and call.name != "linkat":
            self._change_by_descriptor(call, kinds)
            return
        paths, places = {}, {}
        for position, kind in enumerate(kinds):
            if use := _USES.get(kind.removeprefix("l")):
                follow = bool(flags & _FOLLOW) if kind[0] == "l" else not flags & _NO_FOLLOW
                paths[position] = _path(call, position, kinds[position - 1] == "at")
                places[position] = self._place(call, paths[position], use, follow)
        chosen = {position: places[position] or path for position, path in paths.items()}
        if call.name == "newfstatat" and os.path.isdir(chosen[1]):
            self._same_folder_again(call, paths[1], places[1])
        if call.name.startswith("rename"):
            self._view.before_move(*chosen.values())
        if any(places.values()):
            _call_with(call, kinds, {at: os.fsencode(place) for at, place in chosen.items()})
        else:
            call.proceed()

    def _change_by_descriptor(self, call: Call, kinds: list[str]) -> None:
        """A file that is open for reading can still get another mode, owner or time."""
        path = _descriptor_path(call, call.arguments[0])
        is_named = path.startswith("/") and not path.endswith(" (deleted)")
        place = self._place(call, path, WRITE, False) if is_named and "read" not in kinds else None
        if place is None:
            call.proceed()
            return
        if not os.path.lexists(place):
            raise RefusedError(f"a trial that has moved your {path} must change it by its new name")
        descriptor = os.open(place, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            empty = {1: b""} if kinds[0] == "at" and call.arguments[1] else {}
            _call_with(call, kinds, {0: descriptor, **empty})
        finally:
            os.close(descriptor)

    def _list(self, call: Call) -> None:
        """Leaves out the type of each link, so that programs ask for it, and get the true one."""
        number = call.arguments[0] % 2**32
        folder = _descriptor_path(call, number)
        if folder in self._view.policy.holders:
            call.finish()
            return
        if not self._view.policy.is_own(folder):
            call.proceed()
            return
        with open(f"/proc/{call.pid}/fdinfo/{number}") as file:
            _, position, _, flags = file.read().split()[:4]
        buffer = ctypes.create_string_buffer(min(call.arguments[2] % 2**32, _MAX_BUFFER_BYTES))
        descriptor = os.open(f"/proc/{call.pid}/fd/{number}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.lseek(descriptor, int(position), os.SEEK_SET)
            size = _system_call(call.number, [descriptor, buffer, len(buffer)])
        finally:
            call.give(descriptor, int(flags, 8), number)  # ours has the new position
        entries, at = bytearray(buffer.raw[:size]), 0
        while at < size:
            length, kind = _ENTRY_HEAD.unpack_from(entries, at)
            if kind == _IS_LINK:
                entries[at + _ENTRY_HEAD.size - 1] = _UNKNOWN_TYPE
            at += length
        call.write(1, bytes(entries))
        call.finish(size)

    def _change_folder(self, call: Call) -> None:
        self._view.forget_links()  # a forked trial begins so, and the user may have changed some
        path = _path(call, 0)
        spot = self._view.find(path, process=str(call.pid))
        os.stat(f"{spot.place}/.")  # fails as the call would
        if spot.owner == USERS and self._view.policy.is_own(path):
            spot.place = self._view.prepare(path, WRITE)  # so that getcwd stays in the copy
        if _is_same_file(path, spot.place):
            call.proceed()
        elif not _proceed_with_path(call, self._view.prepare(path, READ)):
            if os.path.realpath(path) != spot.path or not os.path.isdir(path):
                raise RefusedError(_NOT_THERE.format("enter", spot.path))
            call.proceed()  # paths from the user's folder are looked up in the view too

    def _execute(self, call: Call) -> None:
        path = _path(call, 0)
        spot = self._view.find(path, process=str(call.pid))
        os.stat(spot.place or "/")  # fails as the call would
        if spot.is_private and not _is_same_file(path, spot.place):
            # The kernel reads only a script's first line, and its interpreter gets the right file.
            line = _first_line(spot.place)
            if not (line.startswith(b"#!") and os.path.isfile(path) and line == _first_line(path)):
                raise RefusedError(_NOT_THERE.format("start", spot.path))
        call.proceed()


_NOT_THERE = (
    "this program cannot {} {} by that path, since it is the trial's own. "
    "Use a relative path or $TMPDIR, or share its folder with --shared PATH"
)


def _path(call: Call, position: int, has_folder: bool = False) -> str:
    name = os.fsdecode(call.text(position))
    if name.startswith("/"):
        return name
    if not name:
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))
    folder = _descriptor_path(call, call.arguments[position - 1] if has_folder else _AT_FDCWD)
    return f"{folder.rstrip('/')}/{name}"


def _descriptor_path(call: Call, number: int) -> str:
    number %= 2**32
    try:
        return os.readlink(f"/proc/{call.pid}/{'cwd' if number == _AT_FDCWD else f'fd/{number}'}")
    except FileNotFoundError:
        raise OSError(errno.EBADF, os.strerror(errno.EBADF)) from None


def _less_umask(call: Call, mode: int) -> int:
    return mode & ~int(call.status("Umask"), 8)


def _call_with(call: Call, kinds: list[str], replaced: dict[int, bytes | int]) -> None:
    """Makes the call with other paths, which are absolute, and answers with its result."""
    arguments: list[object] = list(call.arguments)
    filled = {}
    for position, kind in enumerate(kinds):
        direction, _, length = kind.partition(":")
        if position in replaced:
            arguments[position] = replaced[position]
        elif kind == "mode":
            arguments[position] = _less_umask(call, call.arguments[position])
        elif kind == "text":
            arguments[position] = call.text(position)
        elif length and call.arguments[position]:
            if length == "next":
                size = arguments[position + 1] = min(
                    call.arguments[position + 1], _MAX_BUFFER_BYTES
                )
            else:
                size = int(length)
            given = call.read(position, size) if direction == "in" else b""
            arguments[position] = buffer = ctypes.create_string_buffer(given, size + 1)
            if direction == "out":
                filled[position] = (buffer, size, length == "next")
    result = _system_call(call.number, arguments)
    for position, (buffer, size, result_is_size) in filled.items():
        call.write(position, buffer.raw[: min(result, size) if result_is_size else size])
    call.finish(result)


def _system_call(number: int, arguments: list[object]) -> int:
    words = [ctypes.c_ulong(word) if isinstance(word, int) else word for word in arguments]
    result: int = seccomp.libc.syscall(number, *words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _proceed_with_path(call: Call, place: str) -> bool:
    """For chdir, which only the process itself can make: lends it another path for that call.

    A pending stop holds it as the call returns, until its memory is as it was.
    """
    path = os.fsencode(place) + b"\0"
    before = call.read(0, len(path))
    if not seccomp.DEFERS_SIGNALS or call.status("Threads") != "1" or len(before) < len(path):
        return False
    call.write(0, path)
    os.kill(call.pid, signal.SIGSTOP)
    call.proceed()
    while call.status("State") not in "TtZX":
        time.sleep(0.0001)
    call.write(0, before)
    os.kill(call.pid, signal.SIGCONT)
    return True


def _is_same_file(path: str, place: str) -> bool:
    if path.startswith(("/proc/", "/dev/fd/")):  # another process's `self`
        return True
    try:
        return os.path.samefile(path, place or "/")
    except OSError:
        return False


def _first_line(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.readline(256)
