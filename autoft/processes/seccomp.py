"""Lets a supervisor see chosen system calls of its children before they run.

This is Linux's seccomp user notification; see `man 2 seccomp_unotify`. It needs Linux 5.5, and no
privilege. The supervisor imports it at each start, so it keeps its imports few.
"""

import ctypes
import errno
import fcntl
import os
import re
import struct

# The audit architecture, then the numbers of the calls.
_MACHINES = {
    "x86_64": (0xC000003E, dict(
        seccomp=317, open=2, creat=85, openat=257, mkdir=83, mkdirat=258, rmdir=84, unlink=87,
        unlinkat=263, rename=82, renameat=264, renameat2=316, link=86, linkat=265, symlink=88,
        symlinkat=266, truncate=76, chmod=90, fchmodat=268, utimensat=280, chdir=80, openat2=437,
    )),
    "aarch64": (0xC00000B7, dict(
        seccomp=277, openat=56, mkdirat=34, unlinkat=35, renameat=38, renameat2=276, linkat=37,
        symlinkat=36, truncate=45, fchmodat=53, utimensat=88, chdir=49, openat2=437,
    )),
}  # fmt: skip
_ARCHITECTURE, _NUMBERS = _MACHINES.get(os.uname().machine, (0, {}))
_NAMES = {number: name for name, number in _NUMBERS.items()}
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06  # BPF instructions
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16  # in struct seccomp_data
_SET_MODE_FILTER, _PR_SET_NO_NEW_PRIVS = 1, 38
_NEW_LISTENER, _NO_SLOW_MITIGATIONS, _WAIT_KILLABLE = 8, 4, 32
_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_CONTINUE = 1
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_PATH_MAX = 4096


def listen(calls: dict[str, tuple[int, int] | None]) -> int | None:
    """Filters this thread and the processes that it starts. None where that is not possible.

    A call with (argument's position, bits) is reported only if one of these bits is set.
    """
    version = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]
    if not _NUMBERS or version < [5, 5]:
        return None
    program = [(_LOAD, 0, 0, _ARCHITECTURE_AT), (_IF_EQUAL, 1, 0, _ARCHITECTURE)]
    program += [(_RETURN, 0, 0, _ALLOW), (_LOAD, 0, 0, _NUMBER_AT)]
    for name in calls.keys() & _NUMBERS.keys():
        steps = [(_RETURN, 0, 0, _NOTIFY)]
        if condition := calls[name]:
            position, bits = condition
            test = [(_LOAD, 0, 0, _ARGUMENTS_AT + 8 * position), (_IF_ANY_BIT, 0, 1, bits)]
            steps = [*test, *steps, (_RETURN, 0, 0, _ALLOW)]
        program += [(_IF_EQUAL, 0, len(steps), _NUMBERS[name]), *steps]
    program.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))

    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    flags = _NEW_LISTENER | _NO_SLOW_MITIGATIONS | (_WAIT_KILLABLE if version >= [5, 19] else 0)
    listener: int = libc.syscall(_NUMBERS["seccomp"], _SET_MODE_FILTER, flags, header)
    return listener if listener >= 0 else None


class Call:
    """A system call that waits for one of `proceed`, `finish` and `finish_with_file`."""

    def __init__(self, listener: int) -> None:
        """Blocks until there is one. Raises OSError if its process was ended meanwhile."""
        self._listener = listener
        data = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, data)
        self._id, self.pid, _, number, _, _, *self.arguments = _NOTIFICATION.unpack(data)
        self.name = _NAMES[number]

    def text(self, position: int) -> str:
        """The string that an argument points to."""
        memory = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            data = os.pread(memory, _PATH_MAX, self.arguments[position])
        except OverflowError:
            raise OSError(errno.EFAULT, os.strerror(errno.EFAULT)) from None
        finally:
            os.close(memory)
        return os.fsdecode(data.partition(b"\0")[0])

    def proceed(self) -> None:
        self._answer(0, 0, _CONTINUE)

    def finish(self, error: int = 0) -> None:
        """The call does not run. It returns 0, or fails with this errno."""
        self._answer(0, -error, 0)

    def finish_with_file(self, descriptor: int, flags: int) -> None:
        """The call does not run. It returns a copy of our descriptor."""
        request = struct.pack("QIIII", self._id, 0, descriptor, 0, flags & os.O_CLOEXEC)
        self._answer(fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, bytearray(request)), 0, 0)

    def _answer(self, value: int, error: int, flags: int) -> None:
        try:
            fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", self._id, value, error, flags))
        except FileNotFoundError:  # the process was ended meanwhile
            return
