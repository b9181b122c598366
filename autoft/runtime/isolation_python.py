"""Makes the private copy look like the project to Python code.

Absolute paths into the project lead into the copy. Placeholders look like what they stand for, so
`os.walk`, `rglob` and `rmtree` work. Where no write guard runs, this does the copy-on-write too.
"""

from __future__ import annotations

import builtins
import io
import os
import stat
import sys

from . import files, isolation_downloads
from .isolation import (
    GUARD_PATH,
    WHOLE_DISK,
    PrivateCopy,
    is_inside,
    placeholder_target,
    stands_for_folder,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# What a call does at a path.
READ, WRITE, OVERWRITE = "read", "write", "overwrite"
CREATE, REMOVE, REPLACE = "create", "remove", "replace"
_PATH_ARGUMENTS = {
    "access": {"path": READ},
    "listdir": {"path": READ},
    "statvfs": {"path": READ},
    "listxattr": {"path": READ},
    "getxattr": {"path": READ},
    "setxattr": {"path": WRITE},
    "chown": {"path": WRITE},
    "mkfifo": {"path": CREATE},
    "chdir": {"path": WRITE},  # later writes count from there, so it must be a real folder
    "chmod": {"path": WRITE},
    "rmdir": {"path": WRITE},
    "truncate": {"path": WRITE},
    "utime": {"path": WRITE},
    "mkdir": {"path": CREATE},
    "remove": {"path": REMOVE},
    "unlink": {"path": REMOVE},
    "link": {"src": WRITE, "dst": CREATE},
    "symlink": {"src": READ, "dst": CREATE},
    "rename": {"src": REMOVE, "dst": REPLACE},
    "replace": {"src": REMOVE, "dst": REPLACE},
}
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT

_copy: PrivateCopy | None = None
_guarded = False
_real_access = os.access


def install() -> None:
    global _copy, _guarded
    _copy = PrivateCopy.from_environment()
    if _copy is None:
        return
    _guarded = _has_write_guard()
    for prefix in (sys.prefix, sys.base_prefix):  # installed packages are no part of the project
        if not any(is_inside(project, prefix) for project in _copy.projects):
            _copy.shared.append(prefix + "/")
    # Where the whole disk is private, libraries still load from their own places.
    own_code = {name: real for name, real in _copy.projects.items() if name != WHOLE_DISK}
    _enter_copy(PrivateCopy(_copy.root, own_code, _copy.shared))
    _redirect_imports(PrivateCopy(_copy.root, own_code, _copy.shared))
    for name, uses in _PATH_ARGUMENTS.items():
        if hasattr(os, name):
            _replace_in_os(name, _with_paths(uses))
    _replace_in_os("open", _os_open)
    _replace_in_os("stat", _stat)
    _replace_in_os("lstat", _lstat)
    _replace_in_os("readlink", _readlink)
    _replace_in_os("scandir", _scandir)
    builtins.open = io.open = _Wrapper(io.open, _open, "io")
    _update_early_imports()
    files.before_write.append(before_compiled_write)
    isolation_downloads.watch(_copy)


def redirect_argument(owner: Any, name: str, position: int, keyword: str) -> None:
    """For a library's function that hands a path to compiled code."""
    import functools

    original = getattr(owner, name)

    @functools.wraps(original, updated=())
    def redirected(*args: Any, **kwargs: Any) -> Any:
        if position < len(args):
            args = (*args[:position], _place(args[position], READ), *args[position + 1 :])
        elif keyword in kwargs:
            kwargs[keyword] = _place(kwargs[keyword], READ)
        return original(*args, **kwargs)

    if _copy:
        setattr(owner, name, redirected)


def before_compiled_write(file: Any) -> None:
    path = os.path.abspath(os.fsdecode(file))
    if not _guarded:
        _place(path, WRITE)
    elif os.path.isfile(path):
        try:
            os.close(os.open(path, os.O_WRONLY))  # the guard does the rest
        except OSError:
            return


def project_path(path: str) -> str | None:
    """The real path for one that is private in this trial; None for any other."""
    if _copy is None:
        return None
    private = _copy.redirect(os.path.abspath(path))
    return private[len(_copy.root) :] if is_inside(private, _copy.root) else None


def exists_in_project(original: str) -> bool:
    return _real_access(original, os.F_OK)


def share(original: str) -> None:
    """Lets this trial write to a path of the project in place."""
    if _copy:
        _copy.share(original)
    if _guarded:
        os.rmdir(GUARD_PATH + original)


def _has_write_guard() -> bool:
    try:
        os.rmdir(GUARD_PATH)
    except OSError:
        return False
    return True


def _enter_copy(copy: PrivateCopy) -> None:
    """For a process that a shell script has started in the real project, by an absolute path."""
    try:
        here = os.getcwd()
        os.chdir(copy.redirect(here))
    except OSError:
        return
    script = getattr(sys, "argv", [""])[0]
    command = getattr(sys, "orig_argv", None)  # since Python 3.10
    if command and (copy.redirect(here) != here or copy.redirect(script) != script):
        os.execv(sys.executable, [sys.executable, *map(copy.redirect, command[1:])])


def _redirect_imports(copy: PrivateCopy) -> None:
    """PYTHONPATH, `sys.path.insert` and `pip install -e` may name the real project."""

    def finder_in_copy(folder: str) -> Any:
        private = copy.redirect(folder)
        for hook in sys.path_hooks if private != folder else []:
            try:
                return hook(private)
            except ImportError:
                continue
        raise ImportError  # the next hook's turn

    sys.path_hooks.insert(0, finder_in_copy)
    for folder in [folder for folder in sys.path_importer_cache if copy.redirect(folder) != folder]:
        del sys.path_importer_cache[folder]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            packages = getattr(module, "MAPPING", {})
            packages.update({package: copy.redirect(path) for package, path in packages.items()})


class _Wrapper:
    """Stands in for a built-in function. Like that one, it does not bind as a method."""

    def __init__(self, original: Any, call: Callable[..., Any], module: str) -> None:
        self.__wrapped__, self._call = original, call
        self.__name__ = self.__qualname__ = original.__name__
        self.__module__, self.__doc__ = module, original.__doc__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        while True:
            try:
                return self._call(self.__wrapped__, *args, **kwargs)
            except InterruptedError:  # a signal came while the call waited for the write guard
                continue

    def __reduce__(self) -> str:
        return str(self.__name__)


def _replace_in_os(name: str, call: Callable[..., Any]) -> None:
    original = getattr(os, name)
    wrapper = _Wrapper(original, call, "os")
    setattr(os, name, wrapper)
    abilities = [os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids]
    if name != "rmdir":  # so rmtree goes by paths: a descriptor would lead into the real project
        abilities.append(os.supports_dir_fd)
    for functions in abilities:
        if original in functions:
            functions.add(wrapper)


def _update_early_imports() -> None:
    """A .pth file may have imported modules that keep the original functions for themselves."""
    wrappers = [item for item in (io.open, *vars(os).values()) if isinstance(item, _Wrapper)]
    by_id = {id(wrapper.__wrapped__): wrapper for wrapper in wrappers}
    for name in {"pathlib", "glob", "tarfile", "tokenize"} & set(sys.modules):
        module = sys.modules[name]
        classes = [item for item in vars(module).values() if isinstance(item, type)]
        for owner in (module, *classes):
            for key, value in list(vars(owner).items()):
                function = value.__func__ if isinstance(value, staticmethod) else value
                if id(function) in by_id:
                    setattr(owner, key, by_id[id(function)])
    if "shutil" in sys.modules:  # it has chosen its rmtree already; see `_replace_in_os`
        names = vars(sys.modules["shutil"])
        names.update(_use_fd_functions=False, _rmtree_impl=names["_rmtree_unsafe"])


def _place(path: Any, use: str) -> Any:
    """The path to use in place of `path`, made ready for that use."""
    if _copy is None or not isinstance(path, (str, bytes, os.PathLike)):
        return path
    given = path if isinstance(path, str) else os.fsdecode(path)
    place = _copy.redirect(given) if given[:1] == "/" else given
    if use != READ and not _guarded and not (use == CREATE and os.path.lexists(place)):
        absolute = place if os.path.isabs(place) else os.path.join(os.getcwd(), place)
        follow = use in (WRITE, OVERWRITE) or (use == REPLACE and stands_for_folder(place))
        place = _copy.for_write(absolute, follow, keep_content=use != OVERWRITE) or place
    if place == given:
        return path
    return os.fsencode(place) if isinstance(os.fspath(path), bytes) else place


def _with_paths(uses: dict[str, str]) -> Callable[..., Any]:
    def call(original: Any, *args: Any, **kwargs: Any) -> Any:
        if any(name.endswith("dir_fd") and kwargs[name] is not None for name in kwargs):
            return original(*args, **kwargs)
        paths = [_place(path, use) for path, use in zip(args, uses.values())]
        for name in uses.keys() & kwargs.keys():
            kwargs[name] = _place(kwargs[name], uses[name])
        result = original(*paths, *args[len(paths) :], **kwargs)
        if "dst" in uses and len(paths) == 2:
            isolation_downloads.on_write(paths[1], appends=False)
        return result

    return call


def _open(original: Any, file: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> Any:
    if mode in ("r", "rb"):
        return _look_up(original, _place(file, READ), mode, *args, **kwargs)
    letters = set(str(mode))
    use = WRITE if letters & {"a", "+"} else READ
    use = OVERWRITE if "w" in letters else CREATE if "x" in letters else use
    file = _place(file, use)
    if use != READ:
        isolation_downloads.on_write(file, appends="a" in letters)
    return _look_up(original, file, mode, *args, **kwargs)


def _os_open(original: Any, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("dir_fd") is not None:
        return original(path, flags, *args, **kwargs)
    use = WRITE if flags & _WRITE_FLAGS else READ
    if use == WRITE and flags & (os.O_EXCL | os.O_TRUNC):
        use = CREATE if flags & os.O_EXCL else OVERWRITE
    path = _place(path, use)
    if use == READ and flags & os.O_NOFOLLOW:
        path = placeholder_target(path) or path
    return original(path, flags, *args, **kwargs)


def _look_up(original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        return original(path, *args, **kwargs)
    except FileNotFoundError:
        isolation_downloads.on_missing(path)
        raise


def _stat(original: Any, path: Any, **kwargs: Any) -> Any:
    if kwargs.get("follow_symlinks", True):
        return _look_up(original, _place(path, READ), **kwargs)
    return _lstat(original, path, **kwargs)


def _lstat(original: Any, path: Any, **kwargs: Any) -> Any:
    path = _place(path, READ)
    status = original(path, **kwargs)
    if stat.S_ISLNK(status.st_mode) and kwargs.get("dir_fd") is None:
        return original(placeholder_target(path) or path, **kwargs)
    return status


def _readlink(original: Any, path: Any, **kwargs: Any) -> Any:
    path = _place(path, READ)
    target = None if kwargs.get("dir_fd") is not None else placeholder_target(path)
    if target and isinstance(path, bytes):
        return original(os.fsencode(target))
    return original(target or path, **kwargs)


def _scandir(original: Any, path: Any = None) -> Any:
    if isinstance(path, int):
        return original(path)
    place = _place(path, READ)
    return _Listing(original(place), None if place is path else os.fspath(path))


class _Listing:
    """What os.scandir returns. `asked` is the folder's name, where the call was redirected."""

    def __init__(self, entries: Any, asked: Any) -> None:
        self._entries, self._asked, self.close = entries, asked, entries.close

    def __enter__(self) -> _Listing:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> _Listing:
        return self

    def __next__(self) -> Any:
        entry = next(self._entries)
        if self._asked is not None:
            return _Entry(entry.name, os.path.join(self._asked, entry.name))
        if entry.is_symlink() and placeholder_target(entry.path):
            return _Entry(entry.name, entry.path)
        return entry


class _Entry:
    """An os.DirEntry that asks the functions above."""

    def __init__(self, name: Any, path: Any) -> None:
        self.name, self.path = name, path

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return os.lstat(self.path).st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path) and (follow_symlinks or not self.is_symlink())

    def is_symlink(self) -> bool:
        return os.path.islink(self.path)

    def is_junction(self) -> bool:
        return False
