"""Copy-on-write for a trial's private copy of the project.

The user's /home/me/project/x is ROOT/home/me/project/x in the copy. Most of the copy is
placeholders: symbolic links to the user's files and folders. Before a write goes through a
placeholder, `PrivateCopy.for_write` replaces it: a file by a copy, a folder by a real folder of
placeholders. isolation_python.py calls it for Python code, processes/write_guard.py for all else.
"""

from __future__ import annotations

import marshal
import os
import stat
import sys
from io import FileIO

# Taken now, since isolation_python.py replaces them in `os`.
from os import chmod, listdir, lstat, mkdir, readlink, rename, symlink, unlink, utime
from os import stat as stat_of

VARIABLE = "AUTOFT_PRIVATE_COPY"
MARK = "/."  # a placeholder's target is "/./home/me/project/x"
# Removing this folder succeeds only under the write guard. With a path after it, that is shared.
GUARD_PATH = "/dev/null/autoft"
# The kinds of note.
FETCHED = "fetched"  # a path that was downloaded or unpacked
RESPONSE = "response"  # the size of a response's body
OWN = "own"  # a path that the script appends to, or looked for before it wrote it

WHOLE_DISK = ""  # as a project's folder, it makes every absolute path private
_MAX_LINKS = 40
_LARGE_BYTES = 100 << 20
_COPYING = "autoft: copying {}, which the script opens for writing; --shared PATH avoids that\n"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def is_inside(path: str, folder: str) -> bool:
    """True for the folder itself, too."""
    return (path + "/").startswith(folder.rstrip("/") + "/")


def placeholder_target(path: str | bytes) -> str | None:
    """What a placeholder stands for; None for any other path."""
    try:
        target = readlink(os.fsdecode(path))
    except OSError:
        return None
    return target[len(MARK) :] if target.startswith(MARK + "/") else None


def stands_for_folder(path: str) -> bool:
    """A file must not be renamed over such a placeholder, as it could be over a link."""
    target = placeholder_target(path)
    try:
        return target is not None and stat.S_ISDIR(lstat(target).st_mode)
    except OSError:
        return False


class PrivateCopy:
    def __init__(self, root: str, projects: dict[str, str], shared: list[str]) -> None:
        """`projects` maps each name of a project's folder to its real path.

        `shared` has the beginnings of the paths within them that all trials use as they are.
        """
        self.root, self.projects, self.shared = root, projects, shared

    def encode(self) -> str:
        return marshal.dumps((self.root, self.projects, self.shared), 2).hex()

    @classmethod
    def from_environment(cls) -> PrivateCopy | None:
        text = os.environ.get(VARIABLE)
        return cls(*marshal.loads(bytes.fromhex(text))) if text else None

    def is_shared(self, path: str) -> bool:
        return (path + "/").startswith(tuple(self.shared))

    def share(self, original: str) -> None:
        """With the files that SQLite keeps beside a database."""
        self.shared += [f"{original}{suffix}/" for suffix in ("", "-journal", "-wal", "-shm")]

    def redirect(self, path: str) -> str:
        """An absolute path into the project becomes the same path in the copy."""
        for name, real in self.projects.items():
            if path.startswith(name) and path[len(name) : len(name) + 1] in ("", "/"):
                original = real + path[len(name) :]
                if name == WHOLE_DISK and "/__pycache__" in path:
                    return path
                normal = os.path.normpath(original)
                if is_inside(normal, real) and not self.is_shared(normal):
                    return self.root + original
        return path

    def for_write(self, path: str, follow: bool = True, keep_content: bool = True) -> str | None:
        """Makes an absolute path safe to write, or returns the path to write in its place.

        `follow` is False for calls that act on a link itself, such as unlink and rename.
        """
        if path.startswith("/dev/") and self.is_shared(path):  # data loaders write to /dev/shm
            return None
        pending = path.rstrip("/").split("/")[::-1]
        current, redirected, links = "", False, 0
        while pending and links < _MAX_LINKS:
            name = pending.pop()
            if name == "..":
                current = current.rpartition("/")[0]
            elif name not in ("", "."):
                current += "/" + name
                target = _link_text(current) if pending or follow else None
                if target and target.startswith(MARK + "/") and is_inside(current, self.root):
                    self._replace_placeholder(current, keep_content or bool(pending))
                elif target:
                    pending += target.rstrip("/").split("/")[::-1]
                    current = "" if target.startswith("/") else current.rpartition("/")[0]
                    links += 1
            if not pending and self.redirect(current) != current:
                pending = self.redirect(current).split("/")[::-1]
                current, redirected = "", True
                links += 1
        return current if redirected else None

    def add_placeholder(self, path: str, original: str) -> None:
        symlink(MARK + original, path)

    def note(self, kind: str, subject: object) -> None:
        """Appends a line to the notes that script/downloads.py reads after the trial."""
        with FileIO(self.root + ".notes", "a") as file:
            file.write(ascii((kind, subject)).encode() + b"\n")

    def _replace_placeholder(self, path: str, keep_content: bool) -> None:
        with FileIO(self.root + ".lock", "a") as lock:  # a trial may have many processes
            _lock(lock)
            original = placeholder_target(path)
            if original is None:
                return
            try:
                status = stat_of(original)
            except OSError:  # the user has removed it since
                unlink(path)
                return
            draft = f"{self.root}.draft{os.urandom(4).hex()}"
            if stat.S_ISDIR(status.st_mode):
                self._fill_folder(draft, original)
                _replace_link_by_folder(path, draft)
            elif stat.S_ISREG(status.st_mode):
                if keep_content and status.st_size > _LARGE_BYTES:
                    os.write(2, os.fsencode(_COPYING.format(original)))
                copy_file(original, draft, keep_content)
                rename(draft, path)

    def _fill_folder(self, folder: str, original: str) -> None:
        names = listdir(original)
        mkdir(folder)
        for name in names:
            child = os.path.join(original, name)
            if self.is_shared(child) and not self.is_shared(original):
                symlink(child, f"{folder}/{name}")
            else:
                self.add_placeholder(f"{folder}/{name}", child)


def copy_file(source: str, target: str, keep_content: bool = True) -> None:
    """Keeps the time of the last change, by which an untouched copy is recognized."""
    status = stat_of(source)
    with FileIO(target, "x") as writer:
        chmod(target, stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
        if not keep_content:
            return
        with FileIO(source) as reader:
            while data := reader.read(1 << 20):
                while data:
                    data = data[writer.write(data) :]
    utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _link_text(path: str) -> str | None:
    try:
        return readlink(path) if stat.S_ISLNK(lstat(path).st_mode) else None
    except OSError:
        return None


def _lock(file: FileIO) -> None:
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX)
    except OSError:  # a mount without file locks
        return


def _replace_link_by_folder(link: str, folder: str) -> None:
    """In one step where the system can, so that a reader never finds the path missing."""
    if sys.platform == "linux":
        import ctypes

        exchange = getattr(ctypes.CDLL(None), "renameat2", None)
        paths = _AT_FDCWD, os.fsencode(folder), _AT_FDCWD, os.fsencode(link)
        if exchange and exchange(*paths, _RENAME_EXCHANGE) == 0:
            unlink(folder)
            return
    unlink(link)
    rename(folder, link)
