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
from autoft.storage.journal import look_at
from autoft.storage.lock import is_held

POLL_SECONDS = 0.2


def status(folder: str, wait: bool, as_json: bool) -> dict[str, Any]:
    """Prints the search's state, or returns it for --json."""
    while wait and is_held(Path(folder)):
        time.sleep(POLL_SECONDS)
    record, running = look_at(Path(folder))
    now = record.elapsed
    if running:
        since = datetime.now(UTC) - datetime.fromisoformat(record.session.utc)
        now = max(now, record.session.at + since.total_seconds())
    if not as_json:
        screen = Screen(sys.stdout)
        screen.print(list(status_lines(record, folder, running, now, screen.size[0])))
    if wait:
        _end_as_it_did(record, folder)
    if not as_json:
        return {}
    from autoft.reporting.terminal.status_json import status_data  # loads numpy

    return status_data(record, folder, running, now)


def status_object(folder: str) -> dict[str, Any]:
    return status(folder, wait=False, as_json=True)


def _end_as_it_did(record: Record, folder: str) -> None:
    why = record.closed and record.closed.why
    if why == events.INTERRUPTED:
        raise KeyboardInterrupt
    if why not in (*events.DONE, events.STOPPED):
        raise AutoftError(facts.why_ended(record, folder))
    if record.history.best is None:
        raise AutoftError("the search has ended with no winner")
