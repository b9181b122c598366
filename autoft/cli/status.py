"""`autoft status`: look at a running or ended search."""

import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from autoft.core import events
from autoft.core.errors import AutoftError
from autoft.core.record import Record
from autoft.reporting.account import facts
from autoft.reporting.terminal.screen import Screen
from autoft.reporting.terminal.status import status_lines
from autoft.storage.journal import read_record
from autoft.storage.lock import is_held

POLL_SECONDS = 0.2


def status(folder: str, wait: bool, silent: bool) -> None:
    while wait and is_held(Path(folder)):
        time.sleep(POLL_SECONDS)
    if silent and not wait:
        return
    record, running, now = _look(folder)
    if not silent:
        screen = Screen(sys.stdout)
        screen.print(list(status_lines(record, folder, running, now, screen.size[0])))
    if wait:
        _end_as_it_did(record, folder)


def status_object(folder: str) -> dict[str, Any]:
    from autoft.reporting.terminal.status_json import status_data  # loads numpy

    record, running, now = _look(folder)
    return status_data(record, folder, running, now)


def _look(folder: str) -> tuple[Record, bool, float]:
    """The search, whether it runs, and the time on its clock."""
    # The lock first: a search that ends between the two looks must not seem dead.
    running, record = is_held(Path(folder)), read_record(Path(folder))
    running, now = running and not record.closed, record.elapsed  # confirm holds the lock too
    if running:
        since = datetime.now(UTC) - datetime.fromisoformat(record.session.utc)
        now = max(now, record.session.at + since.total_seconds())
    return record, running, now


def _end_as_it_did(record: Record, folder: str) -> None:
    why = record.closed and record.closed.why
    if why == events.INTERRUPTED:
        raise KeyboardInterrupt
    if why not in (*events.DONE, events.STOPPED):
        raise AutoftError(facts.why_ended(record, folder))
    if record.history.best is None:
        raise AutoftError("the search has ended with no winner")
