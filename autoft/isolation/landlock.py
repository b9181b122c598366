"""The second wall: the kernel refuses a write outside some folders, whatever the guard does.

See `man 7 landlock`. It needs no privilege.
"""

import os
import struct
from collections.abc import Iterable

from autoft.isolation.seccomp import give_up_privileges, libc

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
# Removing a folder or a file; making any kind of entry but a socket; moving between folders.
_CHANGE_FOLDER = sum(1 << bit for bit in (4, 5, 6, 7, 8, 10, 11, 12, 13))


def version() -> int:
    """0 where it cannot be used. Version 1 would refuse every move between two folders."""
    number: int = libc.syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)
    return number if number >= 2 else 0


def restrict(writable: Iterable[str]) -> None:
    """For this thread, and the threads and processes that it starts."""
    if not version():
        return
    change_file = _WRITE_FILE | (_TRUNCATE if version() >= 3 else 0)
    change_all = change_file | _CHANGE_FOLDER
    ruleset = libc.syscall(_CREATE_RULESET, struct.pack("Q", change_all), 8, 0)
    for path in filter(os.path.exists, writable):
        descriptor = os.open(path, os.O_PATH)
        rule = struct.pack("=Qi", change_all if os.path.isdir(path) else change_file, descriptor)
        libc.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
        os.close(descriptor)
    give_up_privileges()
    libc.syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
