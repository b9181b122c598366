"""The disk as one trial sees it: the user's files, and its own copies of those that it changed.

Most of a copy is placeholders: marked links to the user's files and folders. Before a write,
`View.prepare` replaces those on its path: a file by a copy, a folder by a folder of placeholders.
"""

from __future__ import annotations

import errno
import os
import stat
import sys
from io import FileIO

# Taken now, since the patches replace them in `os`.
from os import chmod, listdir, mkdir, readlink, rename, scandir, symlink, unlink, utime
from os import stat as stat_of

from .policy import (
    DRIVERS_MEMORY,
    MEMORY,
    OWN,
    READ_ONLY,
    SHARED,
    USERS,
    Policy,
    is_inside,
    refusal,
)

# What a call does at a path.
READ = "read"
WRITE = "write"  # changes a file's content or its attributes
OVERWRITE = "overwrite"  # the same, but its old content is not needed
CREATE = "create"  # fails if the name exists
ENTRY = "entry"  # removes the name, or moves it, or moves something over it

# As the folder of an absolute path, the kernel ignores it, and the guard lets a read pass by it.
RESOLVED = 0x7AF7_7AF7

_MARK = "/././."
_DEAD_MARK = "/dev/null/autoft"  # with no guard, a placeholder leads nowhere
_MAX_LINKS = 40
_MAX_REMEMBERED = 100_000
_LARGE_BYTES = 100 << 20
_COPYING = "autoft: copying {}, which the script opens for writing; --shared PATH avoids that\n"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


class RefusedError(PermissionError):
    def __init__(self, reason: str) -> None:
        super().__init__(errno.EACCES, f"autoft: {reason}")
        self.reason = reason


class Spot:
    """A path without links as the trial knows it, the place where that file lies, and its owner."""

    __slots__ = ("owner", "path", "place")

    def __init__(self, path: str, place: str, owner: str) -> None:
        self.path, self.place, self.owner = path, place, owner

    @property
    def is_private(self) -> bool:
        return self.owner in (OWN, USERS)


class View:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._mark = _MARK if policy.guarded else _DEAD_MARK
        # A trial learns these names from getcwd and TMPDIR. The longest comes first.
        names = {policy.root: "", **{place: path for path, place in policy.copies.items()}}
        self._names = dict(sorted(names.items(), key=lambda name: -len(name[0])))
        self._in_output = tuple(f"{folder}/" for folder in policy.outputs)
        self._users_links: dict[str, str | None] = {}

    def find(self, path: str, follow: bool = True, process: str = "self") -> Spot:
        """Changes nothing. `follow` is False for calls that act on a link itself."""
        return self._walk(path, follow, process)[-1]

    def own_name(self, path: str, follow: bool = True) -> str:
        """Where the trial's version of a file lies, or will lie once it has written it."""
        trail = self._walk(path, follow, "self")
        last = next(spot for spot in reversed(trail) if spot.owner != USERS)
        return last.place + trail[-1].path[len(last.path) :]

    def in_project_copy(self, path: str) -> str:
        """An absolute path into the user's project, led into its copy. Other text stays."""
        if not path.startswith("/") or is_inside(path, self.policy.root):
            return path
        try:
            spot = self.find(path, follow=False)
        except OSError:
            return path
        if spot.owner != OWN or not is_inside(spot.place, self.policy.root):
            return path
        return spot.place + ("/" if path.endswith("/") else "")

    def users_name(self, place: str) -> str:
        for name, path in self._names.items():
            if is_inside(place, name):
                return path + place[len(name) :] or "/"
        return place

    def prepare(self, path: str, use: str, follow: bool = True, process: str = "self") -> str:
        """The place at which a call on an absolute path is safe, and does what it would alone."""
        bare = path.rstrip("/") or "/"
        on_name = use in (CREATE, ENTRY)
        trail = self._walk(bare if on_name else path, follow and not on_name, process)
        spot = trail[-1]
        ending = "/." if bare.endswith(("/.", "/..")) else "/" if bare != path else ""
        if use == READ:
            # A descriptor of a folder is traced back by its path, so a moved one must be real.
            is_moved = spot.owner == USERS and spot.place != spot.path and _is_folder(spot.place)
            return (self._make_own(trail, WRITE) if is_moved else spot.place) + ending or "/"
        if use == CREATE and mode_of(spot.place):
            raise _error(errno.EEXIST)
        if spot.owner == READ_ONLY and not is_inside(spot.place, self._trial_folder()):
            raise RefusedError(f"a trial may not change {spot.place}, in the output folder")
        return (self._make_own(trail, use) if spot.owner == USERS else spot.place) + ending

    def before_move(self, source: str, target: str) -> None:
        """For two prepared places. Outside the copy, a placeholder would be a plain link."""
        if self.policy.is_own(source) and not self.policy.is_own(target):
            self._copy_whole(source.rstrip("/"))

    def _copy_whole(self, place: str) -> None:
        self._replace_placeholder(place, WRITE)
        if _is_folder(place):
            for name in listdir(place):
                self._copy_whole(f"{place}/{name}")

    def stands_for(self, place: str) -> str | None:
        """What a placeholder stands for; None for any other file."""
        text = _link_text(place)
        return text[len(self._mark) :] if text and text.startswith(f"{self._mark}/") else None

    def add_placeholder(self, place: str, original: str) -> None:
        symlink(self._mark + original, place)

    def fill(self, folder: str, original: str) -> None:
        """Gives an empty folder the entries of one of the user's."""
        with scandir(original or "/") as entries:
            for entry in entries:
                place, border = f"{folder}/{entry.name}", self.policy.borders.get(entry.path)
                if entry.is_symlink():
                    symlink(_link_text(entry.path) or entry.path, place)
                elif border and border[1] == SHARED:
                    symlink(entry.path, place)
                else:
                    self.add_placeholder(place, entry.path)

    def forget_links(self) -> None:
        self._users_links = {}

    def _begin(self, path: str) -> tuple[list[Spot], list[str], bool]:
        """The first spot, the names after it from last to first, and whether it names a copy."""
        for name, original in self._names.items():
            if path.startswith(name) and path[len(name) : len(name) + 1] in ("", "/"):
                first = Spot(original, self.policy.copies[original], OWN)
                return [first], path[len(name) :].split("/")[::-1], True
        return [Spot("", self.policy.copies[""], OWN)], path.split("/")[::-1], False

    def _walk(self, path: str, follow: bool, process: str) -> list[Spot]:
        """Resolves a path as the kernel does, and returns the spots on the way to its end."""
        trail, pending, names_copy = self._begin(path)
        links = 0
        while pending:
            name, folder = pending.pop(), trail[-1]
            if name in ("", "."):
                continue
            if name == "..":
                _need_folder(folder.place)
                trail.pop()
                if not trail:
                    trail, above, _ = self._begin(folder.path.rpartition("/")[0])
                    pending += above
                continue
            if f"{folder.path}/{name}" in self._names:
                trail, _, names_copy = self._begin(f"{folder.path}/{name}")
                continue
            if folder.path == "/proc" and name in ("self", "thread-self"):
                name = process
            spot, text = self._enter(folder, name, names_copy, is_last=not pending)
            if text is None or not (pending or follow):
                trail.append(spot)
                continue
            links += 1
            if links > _MAX_LINKS:
                raise _error(errno.ELOOP)
            if text.startswith("/"):
                trail, names, names_copy = self._begin(text)
                pending += names
            else:
                pending += text.split("/")[::-1]
        return trail

    def _enter(
        self, folder: Spot, name: str, names_copy: bool, is_last: bool
    ) -> tuple[Spot, str | None]:
        """An entry of a folder, with its text if it is a link."""
        path = f"{folder.path}/{name}"
        border = self.policy.borders.get(path)
        # The output folder is no part of the project, whose script may use that name for its own.
        if border and not (names_copy and path in self.policy.outputs):
            return Spot(path, *border), None
        if folder.path == MEMORY and path.startswith(DRIVERS_MEMORY):
            return Spot(path, path, SHARED), None
        if names_copy and path.startswith(self._in_output) and path == self._trial_folder():
            return Spot(path, path, READ_ONLY), None  # `mkdir -p` goes there step by step
        spot = Spot(path, f"{folder.place}/{name}", folder.owner)
        if spot.owner == USERS and not is_last:
            return spot, self._users_link(spot.place)
        text = _link_text(spot.place)
        if text and spot.owner == OWN and text.startswith(f"{self._mark}/"):
            original = text[len(self._mark) :]
            return Spot(path, original, USERS), self._users_link(original)
        if text and path.startswith("/proc/") and (":[" in text or text.endswith(" (deleted)")):
            return spot, None  # a pipe, or a file that has no name
        return spot, text

    def _users_link(self, place: str) -> str | None:
        """Remembered, since the trial cannot change it, and reads many files below it."""
        if place in (known := self._users_links):
            return known[place]
        text = _link_text(place)
        if len(self._users_links) < _MAX_REMEMBERED:
            self._users_links[place] = text
        return text

    def _trial_folder(self) -> str:
        try:
            with FileIO(self.policy.trial_file) as file:
                return os.fsdecode(file.read())
        except FileNotFoundError:  # no trial has begun here yet
            return self.policy.trial_file

    def _make_own(self, trail: list[Spot], use: str) -> str:
        _need_folder(trail[-2].place)
        place = ""
        for spot in trail:
            if spot.owner != USERS:
                place = spot.place
                continue
            place += spot.path[spot.path.rindex("/") :]
            if spot is not trail[-1]:
                self._replace_placeholder(place, WRITE)
            elif use != ENTRY or _is_folder(spot.place):  # a file is not copied to be removed
                self._replace_placeholder(place, use)
        return place

    def _replace_placeholder(self, place: str, use: str) -> None:
        if self.stands_for(place) is None:
            return
        with FileIO(f"{self.policy.root}.lock", "a") as lock:  # a trial may have many processes
            _lock(lock)
            original = self.stands_for(place)
            if original is None:
                return
            mode = mode_of(original)
            copy = max((c for c in self.policy.copies.values() if is_inside(place, c)), key=len)
            beside = self.policy.root if is_inside(copy, self.policy.root) else copy
            draft = f"{beside}.draft{os.urandom(4).hex()}"
            if stat.S_ISDIR(mode):
                mkdir(draft, 0o700)
                self.fill(draft, original)
                chmod(draft, stat.S_IMODE(mode) | stat.S_IRWXU)
                _replace_link_by_folder(place, draft)
            elif stat.S_ISREG(mode):
                copy_file(original, draft, keep_content=use != OVERWRITE)
                rename(draft, place)
            elif stat.S_ISLNK(mode):
                symlink(readlink(original), draft)
                rename(draft, place)
            elif mode:  # a named pipe, a socket or a device
                raise RefusedError(refusal(original))
            else:  # the user has removed it since
                unlink(place)


def use_of_open(flags: int) -> str:
    if flags & os.O_CREAT and flags & os.O_EXCL:
        return CREATE
    if flags & os.O_TRUNC:
        return OVERWRITE
    return WRITE if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) else READ


def copy_file(source: str, target: str, keep_content: bool = True) -> None:
    """Keeps the time of the last change, by which an untouched copy is recognized."""
    status = stat_of(source)
    with FileIO(target, "x") as writer:
        chmod(target, stat.S_IMODE(status.st_mode))
        if not keep_content:
            return
        if status.st_size > _LARGE_BYTES:
            os.write(2, os.fsencode(_COPYING.format(source)))
        with FileIO(source) as reader:
            while data := reader.read(1 << 20):
                while data:
                    data = data[writer.write(data) :]
    utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def _link_text(place: str) -> str | None:
    try:
        return readlink(place, dir_fd=RESOLVED)
    except OSError:
        return None


def mode_of(place: str) -> int:
    """0 for a name that does not exist."""
    try:
        return stat_of(place or "/", dir_fd=RESOLVED, follow_symlinks=False).st_mode
    except OSError:
        return 0


def _is_folder(place: str) -> bool:
    return stat.S_ISDIR(mode_of(place))


def _need_folder(place: str) -> None:
    stat_of(f"{place}/.", dir_fd=RESOLVED)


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
