"""Where the kernel has no guard, Python's own file functions look each path up in the view."""

from __future__ import annotations

import os
import sys
from stat import S_IFDIR, S_IFLNK, S_IFMT, S_IFREG

from . import current, old_state, stand_ins
from .view import CREATE, ENTRY, OVERWRITE, READ, RESOLVED, WRITE, View, use_of_open

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Functions of `os`, and what they do at their paths. chdir needs a real folder for compiled code.
_USES = {
    "access getxattr listxattr lstat readlink stat statvfs": {"path": READ},
    "chdir chflags chmod chown lchmod lchown removexattr setxattr truncate utime": {"path": WRITE},
    "mkdir mkfifo mknod": {"path": CREATE},
    "remove rmdir unlink": {"path": ENTRY},
    "rename replace": {"src": ENTRY, "dst": ENTRY},
    "link": {"src": WRITE, "dst": CREATE},
    "symlink": {"src": "", "dst": CREATE},
}
_ON_LINKS = ("lstat", "readlink", "lchmod", "lchown")
_F_GETPATH = 50  # macOS
_read_link = os.readlink


def install(view: View) -> None:
    _enter_copy(view)
    _redirect_imports(view)
    for names, uses in _USES.items():
        for name in names.split():
            stand_ins.replace(name, _with_places(view, name, uses))

    def open_descriptor(original: Any, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        folder, follow = kwargs.pop("dir_fd", None), not flags & os.O_NOFOLLOW
        place = _place(view, path, use_of_open(flags), follow, folder)
        return original(place, flags, *args, **kwargs)

    def open_file(original: Any, file: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> Any:
        use = CREATE if "x" in mode else OVERWRITE if "w" in mode else READ
        use = WRITE if use == READ and ("a" in mode or "+" in mode) else use
        if not current.is_path(file) or kwargs.get("opener"):  # that calls os.open
            return original(file, mode, *args, **kwargs)
        if use == READ:
            current.find_to_read(file)
        opened = original(_place(view, file, use), mode, *args, **kwargs)
        raw = getattr(opened, "buffer", opened)
        getattr(raw, "raw", raw).name = os.fspath(file)
        return opened

    def list_entries(original: Any, path: Any = ".") -> Any:
        path = "." if path is None else path
        place = _place(view, path, READ)
        is_holder = (_path_of(place) if isinstance(place, int) else place) in view.policy.holders
        with original(place) as entries:
            return stand_ins.Listing(
                [] if is_holder else [_Entry(entry, path) for entry in entries]
            )

    def list_names(_: Any, path: Any = ".") -> list[Any]:
        with os.scandir(path) as entries:
            return [entry.name for entry in entries]

    stand_ins.replace("open", open_descriptor)
    stand_ins.replace("scandir", list_entries)
    stand_ins.replace("fchmod", lambda _, *args: os.chmod(*args))
    stand_ins.replace("fchown", lambda _, *args: os.chown(*args))
    stand_ins.replace("listdir", list_names)
    stand_ins.replace_open(open_file)


def _place(view: View, file: Any, use: str, follow: bool = True, folder: int | None = None) -> Any:
    if not current.is_path(file) or not os.fspath(file):
        return file
    is_anchored = folder is None or os.path.isabs(file)
    path = current.absolute(file) if is_anchored else f"{_path_of(folder)}/{os.fsdecode(file)}"
    try:
        place = view.prepare(path, use, follow)
    except OSError as error:
        error.filename = os.fspath(file)
        raise
    return os.fsencode(place) if isinstance(os.fspath(file), bytes) else place


def _path_of(descriptor: Any) -> str:
    if os.uname().sysname == "Linux":
        return _read_link(f"/proc/self/fd/{descriptor}")
    import fcntl

    return os.fsdecode(fcntl.fcntl(descriptor, _F_GETPATH, bytes(1024)).partition(b"\0")[0])


def _with_places(view: View, name: str, uses: dict[str, str]) -> Callable[..., Any]:
    def call(original: Any, *args: Any, **kwargs: Any) -> Any:
        follow = name not in _ON_LINKS and kwargs.get("follow_symlinks", True)
        places = []
        for at, (key, use) in enumerate(uses.items()):
            file = args[at] if at < len(args) else kwargs.pop(key, ".")
            folder = kwargs.pop(f"{key}_dir_fd", kwargs.pop("dir_fd", None)) if use else None
            if name == "stat" and current.is_path(file):
                old_state.on_look(os.fsdecode(file))
            if isinstance(file, int) and use == WRITE and name != "truncate":
                file = _path_of(file)  # it may be open for reading, and the user's
            places.append(_place(view, file, use, follow, folder) if use else file)
        if name in ("rename", "replace"):
            view.before_move(*map(os.fsdecode, places))
        elif name == "symlink" and os.path.isabs(places[0]):  # other programs would follow it
            places[0] = view.own_name(os.fsdecode(places[0]), follow=False)
        return original(*places, *args[len(places) :], **kwargs)

    return call


def _enter_copy(view: View) -> None:
    """For a process that a shell script has started in the real project, by an absolute path."""
    try:
        here = os.getcwd()
        os.chdir(view.in_project_copy(here))
    except OSError:
        return
    script = getattr(sys, "argv", [""])[0]
    command = getattr(sys, "orig_argv", None)  # since Python 3.10
    if command and (os.getcwd() != here or view.in_project_copy(script) != script):
        words = [view.in_project_copy(word) for word in command[1:]]
        os.execv(sys.executable, [sys.executable, *words])


def _redirect_imports(view: View) -> None:
    """PYTHONPATH, `sys.path.insert` and `pip install -e` may name the real project."""

    def place_of(folder: str) -> str:
        try:
            spot = view.find(current.absolute(folder or "."))
            os.stat(spot.place, dir_fd=RESOLVED)
        except OSError:
            return folder
        return folder if spot.place == os.path.abspath(folder) else spot.place

    def finder_in_copy(folder: str) -> Any:
        place = place_of(folder)
        for hook in sys.path_hooks[1:] if place != folder else []:
            try:
                return hook(place)
            except ImportError:
                continue
        raise ImportError  # the next hook's turn

    sys.path_hooks.insert(0, finder_in_copy)
    for folder in [folder for folder in sys.path_importer_cache if place_of(folder) != folder]:
        del sys.path_importer_cache[folder]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            packages = getattr(module, "MAPPING", {})
            packages.update({package: place_of(path) for package, path in packages.items()})


class _Entry:
    """An os.DirEntry that asks the view, unless it is a plain file or folder."""

    def __init__(self, entry: Any, asked: Any) -> None:
        self._folder = asked if isinstance(asked, int) else None
        self._plain = None if entry.is_symlink() else entry
        self.name = entry.name
        self.path = entry.name if isinstance(asked, int) else os.path.join(asked, entry.name)

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, dir_fd=self._folder, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return bool(self._plain.is_dir()) if self._plain else self._is(S_IFDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return bool(self._plain.is_file()) if self._plain else self._is(S_IFREG, follow_symlinks)

    def is_symlink(self) -> bool:
        return not self._plain and self._is(S_IFLNK, follow=False)

    def is_junction(self) -> bool:
        return False

    def _is(self, kind: int, follow: bool) -> bool:
        try:
            return S_IFMT(self.stat(follow_symlinks=follow).st_mode) == kind
        except OSError:
            return False
