"""`autoft report`: write report.html for a running or ended search."""

import sys
from pathlib import Path

from autoft.outside.store.journal import read_record
from autoft.outside.store.lock import is_held
from autoft.values.errors import AutoftError
from autoft.views import facts
from autoft.views.page import write_page
from autoft.views.screen import Screen


def report(folder: str) -> int:
    running, record = is_held(Path(folder)), read_record(Path(folder))
    page = facts.path(folder, "report.html")
    try:
        write_page(record, Path(folder), folder, running and not record.closed)
    except OSError as error:
        raise AutoftError(f"cannot write {page}: {error.strerror}") from None
    Screen(sys.stdout, plain=True).print([[page]])
    return 0
