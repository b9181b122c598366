"""What `add`, `cancel` and `stop` leave in the output folder for the running search.

A request is one file. The search removes it once it is in the journal, which keeps its one writer.
"""

import json
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from autoft.core import events
from autoft.core.record import Record
from autoft.storage.atomic import write_text

FOLDER = "requests"
POLL_SECONDS = 0.25  # a network disk gives no notice of a new file


def new_id() -> str:
    return f"{time.time_ns()}-{secrets.token_hex(4)}"  # in the order in which they were made


def leave(folder: Path, request: events.Requested) -> Path:
    path = folder / FOLDER / f"{request.id}.json"
    path.parent.mkdir(exist_ok=True)
    write_text(path, json.dumps(asdict(request)))
    return path


def pending(folder: Path) -> dict[Path, events.Requested]:
    found = {}
    for path in sorted((folder / FOLDER).glob("[0-9]*.json")):
        with suppress(OSError, ValueError, TypeError):  # it was withdrawn, or is not ours
            found[path] = events.Requested(**json.loads(path.read_bytes()))
    return found


class Mailbox:
    """Hands each request to `post`, and removes its file when the record has it."""

    def __init__(
        self, folder: Path, record: Record, post: Callable[[events.Requested], None]
    ) -> None:
        self._folder, self._record, self._post = folder, record, post
        self._posted: set[str] = set()
        self._closed = threading.Event()
        for path, request in pending(folder).items():
            if request.action != "add":  # it was meant for a session that has ended
                path.unlink(missing_ok=True)
        self._look()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._look()

    def _watch(self) -> None:
        while not self._closed.wait(POLL_SECONDS):
            self._look()

    def _look(self) -> None:
        with suppress(OSError):  # the journal's next write tells of a lost disk
            for path, request in pending(self._folder).items():
                if request.id in self._record.requests:
                    path.unlink(missing_ok=True)
                elif request.id not in self._posted:
                    self._posted.add(request.id)
                    self._post(request)
