"""Reports each file that the script writes, copies, renames or reads back."""

from __future__ import annotations

import os
import sys

from . import channel, patching
from .isolation import current, old_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WRITES = os.O_WRONLY | os.O_RDWR
_MOST_READS = 3
_COPIES = ("shutil.copyfile", "os.link", "os.symlink")
_written: set[str] = set()
_names: set[str] = set()  # the last parts of those
_reads: dict[str, int] = {}  # since each was last written; a data set is read again and again
_copying: list[str] = []  # the two files that shutil is about to open


def watch() -> None:
    sys.addaudithook(_on_audit)


def compiled_write(file: Any) -> None:
    """For a library that is about to write `file` from compiled code."""
    if path := absolute(file):
        sys.audit(current.COMPILED_WRITE, path)
        _report_write(path, appends=False)


def absolute(file: Any, follow: bool = True) -> str | None:
    """Where the trial's own version of a file lies."""
    path = _as_given(file)
    return path and current.own_name(os.path.join(os.getcwd(), os.fsdecode(file)), follow)


def _as_given(file: Any) -> str | None:
    """None for a descriptor, a buffer, and a file that cannot be the script's result."""
    if not isinstance(file, (str, bytes, os.PathLike)):
        return None
    path = os.path.abspath(os.fsdecode(file))
    is_device = path.startswith(("/proc/", "/dev/")) and not path.startswith("/dev/shm/")
    return None if is_device or ".pyc" in os.path.basename(path) else path


def _on_audit(event: str, args: tuple[Any, ...]) -> None:
    if event == "open":
        if args[2] & _WRITES or (_written and _may_be_written(args[0])):
            patching.safely(_on_open, args[0], args[2])
    elif event == "os.rename" or event in _COPIES:
        patching.safely(_on_transfer, event, args[0], args[1])


def _may_be_written(file: Any) -> bool:
    """A quick look at the name alone, since a data set has very many files."""
    is_path = isinstance(file, (str, bytes, os.PathLike))
    return is_path and (bool(_copying) or os.path.basename(os.fsdecode(file)) in _names)


def _on_open(file: Any, flags: int) -> None:
    if (path := absolute(file)) is None:
        return
    if path in _copying:
        _copying.remove(path)
    elif flags & _WRITES:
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
        channel.send("write", path=path, site=_call_site())


def _note_written(path: str, replaces: bool) -> None:
    if replaces:
        old_state.on_write(path)
    _written.add(path)
    _names.add(os.path.basename(path))


def _call_site() -> int:
    """Equal for the writes that one place in the script makes, through whatever helpers."""
    lines = []
    frame: Any = sys._getframe()
    while frame:
        lines.append(frame.f_lineno)
        frame = frame.f_back
    return hash(tuple(lines))


def _on_transfer(event: str, source: Any, target: Any) -> None:
    if event == "os.symlink":  # a link's text counts from the link's folder
        source = os.path.join(os.path.dirname(os.fsdecode(target)), os.fsdecode(source))
    source = absolute(source, follow=event != "os.rename")
    target = absolute(target, follow=event == "shutil.copyfile")
    if not (source and target):
        return
    inside = [path for path in _written if path.startswith(source + os.sep)]
    for path in (target, *(target + path[len(source) :] for path in inside)):
        _note_written(path, replaces=True)
    if event == "shutil.copyfile":
        _copying[:] = [source, target]
    channel.let_output_pass()
    channel.send("move" if event == "os.rename" else "copy", source=source, path=target)
