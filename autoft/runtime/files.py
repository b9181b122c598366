"""Reports each file that the script writes, copies, renames or reads back."""

from __future__ import annotations

import os
import sys

from . import channel, origin, patching
from .audit import COMPILED_WRITE, WRITE_FLAGS
from .isolation import current, old_state
from .isolation.view import READ, WRITE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SAVE = "save"  # a WRITE that is reported, since it may be the model's
_MOST_READS = 3
_COPIES = ("shutil.copyfile", "os.link", "os.symlink")
_written: set[str] = set()
_names: set[str] = set()  # the last parts of those
_reads: dict[str, int] = {}  # since each was last written; a data set is read again and again
_copying: list[str] = []  # the two files that shutil is about to open


def watch() -> None:
    sys.addaudithook(_on_audit)


def watch_argument(
    owner: Any, name: str, position: int, keyword: str, use: str | Callable[..., str | None] = READ
) -> None:
    """For a library's function that hands a path to compiled code, which Python does not see.

    `use` may be a function of the call's arguments, which gives None if they name no file.
    """

    def call(original: Any, *args: Any, **kwargs: Any) -> Any:
        how = use(*args, **kwargs) if callable(use) else use
        if position < len(args):
            args = (*args[:position], _hand_over(args[position], how), *args[position + 1 :])
        elif keyword in kwargs:
            kwargs[keyword] = _hand_over(kwargs[keyword], how)
        return original(*args, **kwargs)

    patching.replace(owner, name, call)


def _hand_over(file: Any, use: str | None) -> Any:
    """The path that the compiled code gets."""
    view = current.view
    if use is None or not current.is_path(file):
        return file
    if use == SAVE and (path := own_path(file)):
        sys.audit(COMPILED_WRITE, path)
        patching.safely(_report_write, path, appends=False)
    if view and use == READ:
        current.find_to_read(file)
    if view is None or view.policy.guarded:
        return file
    return view.prepare(current.absolute(file), READ if use == READ else WRITE)


def own_path(file: Any, follow: bool = True) -> str | None:
    """Where the trial's own version of a file lies. None for what cannot be the script's result."""
    if not current.is_path(file):
        return None
    path = os.path.abspath(os.fsdecode(file))
    is_device = path.startswith(("/proc/", "/dev/")) and not path.startswith("/dev/shm/")
    if is_device or ".pyc" in os.path.basename(path):
        return None
    try:
        return current.view.own_name(current.absolute(file), follow) if current.view else path
    except OSError:  # the script's own call is about to fail too
        return path


def _on_audit(event: str, args: tuple[Any, ...]) -> None:
    if event == "open":
        if args[2] & WRITE_FLAGS or (_written and _may_be_written(args[0])):
            patching.safely(_on_open, args[0], args[2])
    elif event == "os.rename" or event in _COPIES:
        patching.safely(_on_transfer, event, args[0], args[1])


def _may_be_written(file: Any) -> bool:
    """A quick look at the name alone, since a data set has very many files."""
    return current.is_path(file) and bool(_copying or os.path.basename(os.fsdecode(file)) in _names)


def _on_open(file: Any, flags: int) -> None:
    if (path := own_path(file)) is None:
        return
    if path in _copying:
        _copying.remove(path)
    elif flags & WRITE_FLAGS:
        _report_write(path, appends=bool(flags & os.O_APPEND))
    elif path in _written and _reads.get(path, 0) < _MOST_READS:
        _reads[path] = _reads.get(path, 0) + 1
        channel.let_output_pass()
        channel.send("read", path=path)


def _report_write(path: str, appends: bool) -> None:
    lines = old_state.count_lines(path) if appends and path not in _written else 0
    _note_written(path, replaces=not appends)
    _reads.pop(path, None)
    channel.let_output_pass()
    if appends:  # what the file holds already is not this trial's
        channel.send("append", path=path, lines=lines)
    else:
        site = hash(tuple(frame.f_lineno for frame in origin.stack()))  # one place in the script
        channel.send("write", path=path, site=site)


def _note_written(path: str, replaces: bool) -> None:
    if replaces:
        old_state.on_write(path)
    _written.add(path)
    _names.add(os.path.basename(path))


def _on_transfer(event: str, source: Any, target: Any) -> None:
    if event == "os.symlink":  # a link's text counts from the link's folder
        source = os.path.join(os.path.dirname(os.fsdecode(target)), os.fsdecode(source))
    source = own_path(source, follow=event != "os.rename")
    target = own_path(target, follow=event == "shutil.copyfile")
    if not (source and target):
        return
    inside = [path for path in _written if path.startswith(source + os.sep)]
    for path in (target, *(target + path[len(source) :] for path in inside)):
        _note_written(path, replaces=True)
    if event == "shutil.copyfile":
        _copying[:] = [source, target]
    channel.let_output_pass()
    channel.send("move" if event == "os.rename" else "copy", source=source, path=target)
