"""`autoft status`: look at a running or ended search."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path

from autoft.reporting.screen import Screen
from autoft.reporting.status import status_data, status_lines
from autoft.storage.journal import read_record
from autoft.storage.lock import is_held


def status(folder: str, as_json: bool) -> int:
    # The lock first: a search that ends between the two looks must not seem dead.
    running, record = is_held(Path(folder)), read_record(Path(folder))
    running, now = running and not record.closed, record.elapsed  # confirm holds the lock too
    if running:
        since = datetime.now(UTC) - datetime.fromisoformat(record.session.utc)
        now = max(now, record.session.at + since.total_seconds())
    screen = Screen(sys.stdout, plain=as_json)
    if as_json:
        screen.print([[json.dumps(status_data(record, folder, running, now), indent=2)]])
    else:
        screen.print(list(status_lines(record, folder, running, now, screen.size[0])))
    return 0
