"""`autoft report`: write report.html for a running or ended search."""

import sys
from pathlib import Path

from autoft.core.errors import AutoftError
from autoft.reporting.account import facts
from autoft.reporting.page.document import write_page
from autoft.reporting.terminal.screen import Screen
from autoft.storage.journal import look_at


def report(folder: str) -> str:
    record, running = look_at(Path(folder))
    page = facts.path(folder, "report.html")
    try:
        write_page(record, Path(folder), folder, running)
    except OSError as error:
        raise AutoftError(f"cannot write {page}: {error.strerror}") from None
    Screen(sys.stdout, plain=True).print([[page]])
    return page
