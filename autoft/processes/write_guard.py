"""Copy-on-write for every program of a trial: compiled code, `rm`, a shell's `>`.

It runs in the supervisor. The kernel holds each system call that would change a file until the
placeholders on its path have been replaced. Reading a file is not held.
"""

import errno
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

from autoft.processes import seccomp
from autoft.runtime.isolation import FETCHED, GUARD_PATH, PrivateCopy, is_inside, stands_for_folder

# Each call's action, and the positions of its paths. A path after a folder's descriptor has both.
_CALLS: dict[str, tuple[str, list[tuple[int | None, int]]]] = {
    "open": ("open", [(None, 0)]),
    "creat": ("open", [(None, 0)]),
    "openat": ("open", [(0, 1)]),
    "openat2": ("unsupported", [(0, 1)]),  # programs then use openat, as on an older kernel
    "mkdir": ("mkdir", [(None, 0)]),
    "mkdirat": ("mkdir", [(0, 1)]),
    "rmdir": ("rmdir", [(None, 0)]),
    "unlink": ("unlink", [(None, 0)]),
    "unlinkat": ("unlink", [(0, 1)]),
    "rename": ("rename", [(None, 0), (None, 1)]),
    "renameat": ("rename", [(0, 1), (2, 3)]),
    "renameat2": ("rename", [(0, 1), (2, 3)]),
    "link": ("link", [(None, 0), (None, 1)]),
    "linkat": ("link", [(0, 1), (2, 3)]),
    "symlink": ("symlink", [(None, 1)]),
    "symlinkat": ("symlink", [(1, 2)]),
    "truncate": ("change", [(None, 0)]),
    "chmod": ("change", [(None, 0)]),
    "fchmodat": ("change", [(0, 1)]),
    "utimensat": ("change", [(0, 1)]),
    "chdir": ("chdir", [(None, 0)]),
}
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_HELD_OPENS = _WRITE_FLAGS | os.O_DIRECTORY
_AT_FDCWD, _AT_REMOVEDIR = 2**32 - 100, 0x200
_FETCHERS = ("wget", "curl", "aria2c", "unzip", "gunzip")


def start_guarded(start: Callable[[], subprocess.Popen[bytes]]) -> subprocess.Popen[bytes]:
    """Calls `start`, and guards the processes that it starts, where this system allows that."""
    copy = PrivateCopy.from_environment()
    listeners: SimpleQueue[int | None] = SimpleQueue()
    results: SimpleQueue[subprocess.Popen[bytes] | Exception] = SimpleQueue()

    def filter_and_start() -> None:  # on a thread of its own, since a filter cannot be taken off
        conditions = {"open": (1, _HELD_OPENS), "openat": (2, _HELD_OPENS)}
        listeners.put(seccomp.listen({name: conditions.get(name) for name in _CALLS}))
        try:
            results.put(start())
        except Exception as error:
            results.put(error)

    threading.Thread(target=filter_and_start, daemon=True).start()
    if (listener := listeners.get()) is not None:
        threading.Thread(target=_serve, args=(copy, listener), daemon=True).start()
    if isinstance(result := results.get(), Exception):
        raise result
    return result


def _serve(copy: PrivateCopy, listener: int) -> None:
    while True:
        try:
            call = seccomp.Call(listener)
        except OSError:  # its process was ended meanwhile, or no process is left
            time.sleep(0.001)
            continue
        try:
            paths = [_path(call, folder, name) for folder, name in _CALLS[call.name][1]]
        except OSError:  # a null path, or a process that we may not read
            call.proceed()
            continue
        try:
            _handle(copy, call, paths)
        except Exception as error:  # the call must get an answer, or its process waits for ever
            call.finish(getattr(error, "errno", None) or errno.EIO)


def _path(call: seccomp.Call, folder_at: int | None, name_at: int) -> str:
    name = call.text(name_at)
    if name.startswith("/"):
        return name
    descriptor = _AT_FDCWD if folder_at is None else call.arguments[folder_at] % 2**32
    folder = "cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}"
    return os.path.join(os.readlink(f"/proc/{call.pid}/{folder}"), name)


def _handle(copy: PrivateCopy, call: seccomp.Call, paths: list[str]) -> None:
    action, places = _CALLS[call.name]
    after_path = call.arguments[places[-1][1] + 1 :]
    if call.name == "unlinkat" and after_path[0] & _AT_REMOVEDIR:
        action = "rmdir"
    if is_inside(paths[0], GUARD_PATH):
        if paths[0] != GUARD_PATH:
            copy.share(paths[0].removeprefix(GUARD_PATH))
        call.finish()
    elif action == "unsupported":
        call.finish(errno.ENOSYS)
    elif action == "open":
        if call.name == "creat":
            after_path = [os.O_WRONLY | os.O_CREAT | os.O_TRUNC, *after_path]
        _open(copy, call, paths[0], flags=after_path[0] % 2**31, mode=after_path[1] % 0o10000)
    elif action == "mkdir" and _exists_in_copy(copy, paths[0]):
        call.finish(errno.EEXIST)  # and a folder of placeholders need not be made
    else:
        follow = action in ("rmdir", "change", "chdir", "link")
        if action == "rename" and stands_for_folder(copy.redirect(paths[1])):
            copy.for_write(paths[1])
        private = [copy.for_write(path, follow) for path in paths]
        if action == "chdir" or not any(private):
            call.proceed()
            return
        _do_in_copy(copy, action, [new or old for new, old in zip(private, paths, strict=True)])
        call.finish()


def _exists_in_copy(copy: PrivateCopy, path: str) -> bool:
    private = copy.redirect(path)
    return is_inside(private, copy.root) and os.path.lexists(private)


def _open(copy: PrivateCopy, call: seccomp.Call, path: str, flags: int, mode: int) -> None:
    if not flags & _WRITE_FLAGS:
        if is_inside(path, copy.root):
            _before_listing(copy, call, path)
        call.proceed()
        return
    private = copy.for_write(path, not flags & os.O_EXCL, keep_content=not flags & os.O_TRUNC)
    if is_inside(private or path, copy.root) and _is_fetcher(_command(call)):
        copy.note(FETCHED, os.path.normpath(private or path))
    if private is None:
        call.proceed()
        return
    if not flags & os.O_APPEND:
        _refuse_if_present(copy, private)
    descriptor = os.open(private, flags, mode)
    try:
        call.finish_with_file(descriptor, flags)
    finally:
        os.close(descriptor)


def _before_listing(copy: PrivateCopy, call: seccomp.Call, folder: str) -> None:
    program = _command(call)[0]
    if program == "rm":  # it goes on through this descriptor, which must not be the user's folder
        copy.for_write(folder)
    elif program.startswith("python") and not _has_runtime(call):
        # Its `os.walk` and `rglob` would skip the subfolders that are links.
        for name in os.listdir(folder):
            if stands_for_folder(child := os.path.join(folder, name)) and name[0] != ".":
                copy.for_write(child)


def _has_runtime(call: seccomp.Call) -> bool:
    """A shell script may have set PYTHONPATH anew."""
    with open(f"/proc/{call.pid}/environ", "rb") as file:
        return b"/runtime/hook" in file.read()


def _do_in_copy(copy: PrivateCopy, action: str, paths: list[str]) -> None:
    """The kernel cannot change a call's path, so a call into the real project is done here."""
    if action in ("mkdir", "rmdir", "unlink"):
        getattr(os, action)(paths[0])
    elif action == "rename":
        _refuse_if_present(copy, paths[1])
        os.rename(*paths)
    else:
        _refuse(paths[-1].removeprefix(copy.root))


def _refuse_if_present(copy: PrivateCopy, private: str) -> None:
    """Reads are not redirected, so this program would later read the user's file as its own."""
    original = private.removeprefix(copy.root)
    if original != private and os.path.lexists(original):
        _refuse(original)


def _refuse(path: str) -> None:
    if "__pycache__" not in path:
        advice = "Use a relative path, or let all trials write there with --shared PATH"
        print(f"autoft: a trial may not change your {path}. {advice}", file=sys.stderr, flush=True)
    raise OSError(errno.EROFS, os.strerror(errno.EROFS))


def _command(call: seccomp.Call) -> list[str]:
    with open(f"/proc/{call.pid}/cmdline", "rb") as file:
        program, *arguments = os.fsdecode(file.read()).split("\0")
    return [os.path.basename(program), *arguments]


def _is_fetcher(command: list[str]) -> bool:
    program, first = [*command, ""][:2]
    if program == "tar":
        return "x" in first
    return program in _FETCHERS or (program, first) == ("git", "clone")
