"""The system calls that take a path, and what their arguments mean.

    at                           the folder from which the next path counts
    read, write, create, entry   a path, by its use in view.py. After `l`, a link is not followed
    fd                           a descriptor of the file that is changed
    flags                        may say that a link is not followed
    mode                         a new file's permissions
    text                         a string that is no path
    in:N, out:N                  N bytes that the kernel reads or writes, or the `next` argument
    _                            a number

guard.py has a function of its own for those with no arguments here.
"""

import os

# The numbers on x86-64 and on ARM64, and the arguments.
_TABLE: dict[str, tuple[int, int | None, str]] = {
    "open": (2, None, ""),
    "creat": (85, None, ""),
    "openat": (257, 56, ""),
    "chdir": (80, 49, ""),
    "execve": (59, 221, ""),
    "getdents64": (217, 61, ""),
    "stat": (4, None, "read out:stat"),
    "lstat": (6, None, "lread out:stat"),
    "newfstatat": (262, 79, "at read out:stat flags"),
    "statx": (332, 291, "at read flags _ out:256"),
    "statfs": (137, 43, "read out:120"),
    "access": (21, None, "read"),
    "faccessat": (269, 48, "at read"),
    "faccessat2": (439, 439, "at read _ flags"),
    "readlink": (89, None, "lread out:next"),
    "readlinkat": (267, 78, "at lread out:next"),
    "getxattr": (191, 8, "read text out:next"),
    "lgetxattr": (192, 9, "lread text out:next"),
    "listxattr": (194, 11, "read out:next"),
    "llistxattr": (195, 12, "lread out:next"),
    "setxattr": (188, 5, "write text in:next"),
    "lsetxattr": (189, 6, "lwrite text in:next"),
    "fsetxattr": (190, 7, "fd text in:next"),
    "removexattr": (197, 14, "write text"),
    "lremovexattr": (198, 15, "lwrite text"),
    "fremovexattr": (199, 16, "fd text"),
    "chmod": (90, None, "write"),
    "fchmod": (91, 52, "fd"),
    "fchmodat": (268, 53, "at write"),
    "fchmodat2": (452, 452, "at write _ flags"),
    "chown": (92, None, "write"),
    "lchown": (94, None, "lwrite"),
    "fchown": (93, 55, "fd"),
    "fchownat": (260, 54, "at write _ _ flags"),
    "utime": (132, None, "write in:16"),
    "utimes": (235, None, "write in:32"),
    "futimesat": (261, None, "at write in:32"),
    "utimensat": (280, 88, "at write in:32 flags"),
    "truncate": (76, 45, "write"),
    "mkdir": (83, None, "create mode"),
    "mkdirat": (258, 34, "at create mode"),
    "mknod": (133, None, "create mode"),
    "mknodat": (259, 33, "at create mode"),
    "symlink": (88, None, "text create"),
    "symlinkat": (266, 36, "text at create"),
    "link": (86, None, "lwrite create"),
    "linkat": (265, 37, "at lwrite at create flags"),
    "rmdir": (84, None, "entry"),
    "unlink": (87, None, "entry"),
    "unlinkat": (263, 35, "at entry"),
    "rename": (82, None, "entry entry"),
    "renameat": (264, 38, "at entry at entry"),
    "renameat2": (316, 276, "at entry at entry"),
}
# The column above, the audit architecture, seccomp's own number, and the size of struct stat.
_MACHINES = {"x86_64": (0, 0xC000003E, 317, 144), "aarch64": (1, 0xC00000B7, 277, 128)}
_COLUMN, ARCHITECTURE, SECCOMP, _STAT_BYTES = _MACHINES.get(os.uname().machine, (0, 0, 0, 0))

NUMBERS = {name: number for name, row in _TABLE.items() if (number := row[:2][_COLUMN])}
ARGUMENTS = {
    name: row[2].replace(":stat", f":{_STAT_BYTES}").split() for name, row in _TABLE.items()
}
# These fail as on an older kernel, and programs then use the calls above: openat2, the four
# calls from setxattrat to removexattrat, and file_setattr.
TOO_NEW = (437, 463, 464, 465, 466, 469)
