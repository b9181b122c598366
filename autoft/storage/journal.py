"""journal.jsonl: one event a line, appended by one writer."""

import errno
import json
import os
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, get_args

from autoft.core import events
from autoft.core.errors import InputError
from autoft.core.record import Record
from autoft.storage import lock
from autoft.storage.atomic import OWNER_ONLY, write_text

NAME = "journal.jsonl"
_KINDS = {kind.__name__.lower(): kind for kind in get_args(events.Event)}
_KEY_OF_FIELD = {"slot_id": "lane"}  # the name on disk since format 1
_FIELD_OF_KEY = {key: field for field, key in _KEY_OF_FIELD.items()}


class FolderGoneError(OSError):
    """The journal that a search writes to is no longer in the output folder."""


def _line(event: events.Event) -> str:
    fields = {"event": type(event).__name__.lower(), **vars(event)}
    fields = {_KEY_OF_FIELD.get(name, name): value for name, value in fields.items()}
    return json.dumps(fields, allow_nan=False) + "\n"


def _event(stored: dict[str, Any]) -> events.Event:
    fields = {_FIELD_OF_KEY.get(key, key): value for key, value in stored.items()}
    event: events.Event = _KINDS[fields.pop("event")](**fields)
    return event


def create(folder: Path, head: Sequence[events.Event]) -> None:
    """Writes the first events in one atomic step."""
    write_text(folder / NAME, "".join(map(_line, head)), private=True)


def read_events(folder: Path) -> list[events.Event]:
    """Every whole line. A last line without its end was cut off by a crash, and is left out."""
    path = folder / NAME
    try:
        *lines, _incomplete = path.read_bytes().split(b"\n")
    except OSError as error:
        raise InputError(f"{folder} holds no search: {NAME}: {error.strerror}") from None
    found = []
    for number, line in enumerate(lines, 1):
        try:
            fields = json.loads(line)
            newer = number == 1 and fields["format"] > events.FORMAT
            if not newer:
                found.append(_event(fields))
        except (ValueError, TypeError, KeyError, AttributeError):
            raise InputError(f"{path}:{number}: the journal is damaged at this line") from None
        if newer:
            raise InputError(
                f"{path} has format {fields['format']}, which a newer autoft wrote; "
                f"this one reads format {events.FORMAT}. Upgrade autoft"
            )
    return found


def replay(folder: Path, found: Sequence[events.Event]) -> Record:
    try:
        return Record.replay(found)
    except (AssertionError, ValueError, TypeError, LookupError):
        raise InputError(f"{folder / NAME}: the journal is damaged: lines are missing") from None


def read_record(folder: Path) -> Record:
    """The state of a running or ended search."""
    return replay(folder, read_events(folder))


def look_at(folder: Path) -> tuple[Record, bool]:
    """A search, and whether it is running."""
    # The lock first: a search that ends between the two looks must not seem dead.
    is_held, record = lock.is_held(folder), read_record(folder)
    return record, is_held and not record.closed  # `confirm` holds the lock too


def append_to(folder: Path, event: events.Event) -> None:
    """For a command that has claimed the folder of an ended search."""
    with closing(Journal(folder)) as journal:
        journal.append(event)
        journal.sync()


class Journal:
    """Appends. A line survives a kill once `append` returns, and a power cut once `sync` does."""

    def __init__(self, folder: Path) -> None:
        self._path = folder.absolute() / NAME
        self._file = self._path.open("r+b", buffering=0)
        with suppress(OSError):  # an earlier autoft let others read it
            self._path.chmod(OWNER_ONLY)
        self._cut_back_to(self._file.readall().rfind(b"\n") + 1)

    def append(self, event: events.Event) -> None:
        self._check_in_place()
        start, rest = self._file.tell(), _line(event).encode()
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError:
            self._cut_back_to(start)  # a later line must not follow half of this one
            raise

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _check_in_place(self) -> None:
        """An open file takes writes even when it has been removed."""
        with suppress(FileNotFoundError, NotADirectoryError):
            if os.path.samestat(self._path.stat(), os.fstat(self._file.fileno())):
                return
        problem = "was removed, moved or unmounted during the search"
        raise FolderGoneError(errno.ENOENT, f"the output folder {self._path.parent} {problem}")

    def _cut_back_to(self, size: int) -> None:
        self._file.truncate(size)
        self._file.seek(size)
