"""Lets a supervisor see the calls of calls.py before they run, and answer in the kernel's place.

This is Linux's seccomp user notification; see `man 2 seccomp_unotify`. It needs no privilege.
"""

import ctypes
import errno
import fcntl
import os
import struct

from autoft.isolation import calls
from autoft.runtime.isolation.view import RESOLVED

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06  # BPF instructions
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16  # in struct seccomp_data
_SET_MODE_FILTER, _PR_SET_NO_NEW_PRIVS = 1, 38
_NEW_LISTENER, _NO_SLOW_MITIGATIONS, _WAIT_KILLABLE = 8, 4, 32
_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_CONTINUE = _AT_THIS_NUMBER = _ON_SAME_CORE = 1
EMPTY_PATH = 0x1000
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_NOTIFICATION, _ANSWER = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_NAMES = {number: name for name, number in calls.NUMBERS.items()}
_PATH_MAX = 4096
_VERSION = tuple(int(n) for n in os.uname().release.replace("-", ".").split(".")[:2] if n.isdigit())
# From this version on, a signal does not interrupt a call that has been received.
DEFERS_SIGNALS = _VERSION >= (5, 19)

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long
Step = tuple[int, int, int, int]


def give_up_privileges() -> None:
    """The kernel asks for this before either wall. Setuid programs then gain no rights."""
    libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)


def listen() -> int | None:
    """Filters this thread and the processes that it starts. None where that is not possible."""
    if not calls.ARCHITECTURE or _VERSION < (5, 9):
        return None
    program = [(_LOAD, 0, 0, _ARCHITECTURE_AT), (_IF_EQUAL, 1, 0, calls.ARCHITECTURE)]
    program += [(_RETURN, 0, 0, _ALLOW), (_LOAD, 0, 0, _NUMBER_AT)]
    for name, number in calls.NUMBERS.items():
        steps = [*_exceptions(name), (_RETURN, 0, 0, _NOTIFY)]
        program += [(_IF_EQUAL, 0, len(steps), number), *steps]
    for number in calls.TOO_NEW:
        program += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _FAIL | errno.ENOSYS)]
    program.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))

    give_up_privileges()
    flags = _NEW_LISTENER | _NO_SLOW_MITIGATIONS | (_WAIT_KILLABLE if DEFERS_SIGNALS else 0)
    listener: int = libc.syscall(calls.SECCOMP, _SET_MODE_FILTER, flags, header)
    if listener < 0:
        return None
    libc.ioctl(listener, _SET_FLAGS, _ON_SAME_CORE)  # much faster; older kernels ignore it
    return listener


def _exceptions(name: str) -> list[Step]:
    """Reads that are not held: of a path that is resolved already, and of a descriptor."""

    def test(position: int, jump: int, value: int, then: int = _ALLOW) -> list[Step]:
        load = (_LOAD, 0, 0, _ARGUMENTS_AT + 8 * position)
        return [load, (jump, 0, 1, value), (_RETURN, 0, 0, then)]

    resolved = test(0, _IF_EQUAL, RESOLVED)
    if name == "openat":
        return test(2, _IF_ANY_BIT, _WRITE_FLAGS, _NOTIFY) + resolved
    if name in ("newfstatat", "statx"):
        return test(calls.ARGUMENTS[name].index("flags"), _IF_ANY_BIT, EMPTY_PATH) + resolved
    return resolved if name == "readlinkat" else []


class Call:
    """A system call that waits for `proceed` or `finish`."""

    def __init__(self, listener: int) -> None:
        """Blocks until there is one. Raises OSError if its process was ended meanwhile."""
        self._listener = listener
        data = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, data)
        self._id, self.pid, _, self.number, _, _, *self.arguments = _NOTIFICATION.unpack(data)
        self.name = _NAMES[self.number]
        self._memory = -1

    def close(self) -> None:
        if self._memory >= 0:
            os.close(self._memory)

    def read(self, position: int, size: int) -> bytes:
        """The bytes that an argument points to; fewer where the memory ends."""
        return os.pread(self._open_memory(), size, self.arguments[position] % 2**63)

    def text(self, position: int) -> bytes:
        return self.read(position, _PATH_MAX).partition(b"\0")[0]

    def write(self, position: int, data: bytes) -> None:
        os.pwrite(self._open_memory(), data, self.arguments[position])

    def status(self, field: str) -> str:
        with open(f"/proc/{self.pid}/status", "rb") as file:
            return file.read().partition(f"\n{field}:".encode())[2].split()[0].decode()

    def give(self, descriptor: int, flags: int, number: int | None = None) -> int:
        """Moves a descriptor of ours into the process, and returns its number there."""
        how = 0 if number is None else _AT_THIS_NUMBER
        request = struct.pack("QIIII", self._id, how, descriptor, number or 0, flags & os.O_CLOEXEC)
        try:
            return int(fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, bytearray(request)))
        finally:
            os.close(descriptor)

    def proceed(self) -> None:
        self._answer(0, 0, _CONTINUE)

    def finish(self, result: int = 0, error: int = 0) -> None:
        """The call does not run. It returns the result, or fails with this errno."""
        self._answer(result, -error, 0)

    def _open_memory(self) -> int:
        if self._memory < 0:
            self._memory = os.open(f"/proc/{self.pid}/mem", os.O_RDWR)
        return self._memory

    def _answer(self, value: int, error: int, flags: int) -> None:
        try:
            fcntl.ioctl(self._listener, _SEND, _ANSWER.pack(self._id, value, error, flags))
        except OSError:  # the process was ended meanwhile
            return
