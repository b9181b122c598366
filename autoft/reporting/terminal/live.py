"""What a running search shows: plain lines, and on a terminal a live panel below them."""

import sys
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from autoft.core.events import Event
from autoft.core.record import Record
from autoft.reporting import formatting
from autoft.reporting.terminal import console
from autoft.reporting.terminal.panel import panel
from autoft.reporting.terminal.screen import Screen

if TYPE_CHECKING:
    from autoft.reporting.account.whole import Account


class Terminal:
    def __init__(self, shown: str, plain: bool) -> None:
        self._shown, self._plain = shown, plain
        self._screen = Screen(sys.stdout, plain)
        self._record: Record | None = None
        self._lock = threading.Lock()
        self.live = not self._screen.plain  # if so, call `update` on a timer too

    def begin(self, record: Record) -> None:
        self._record = record
        with self._lock:
            self._screen.print(list(console.plan(record, self._shown)))

    def update(self, record: Record, events: Sequence[Event], now: float) -> None:
        """`events` have been applied to `record`; `now` is on the search's clock."""
        with self._lock:
            width, height = self._screen.size
            self._screen.print(
                list(console.event_lines(record, events, self._shown, width if self.live else None))
            )
            if self.live:
                self._screen.show([[], *panel(record, self._shown, now, True, width, height - 2)])

    def note(self, text: str) -> None:
        text = formatting.safe(self._record, text) if self._record else formatting.printable(text)
        with self._lock:
            self._screen.print([[(text, "yellow")]])

    def end(self, record: Record, account: "Account | None" = None) -> None:
        from autoft.reporting.account.whole import account_of  # loads numpy
        from autoft.reporting.terminal import ending

        self.close()
        account = account or account_of(record)
        width = None if self._screen.plain else self._screen.size[0]
        self._screen.print(list(ending.summary(record, account, self._shown, width)))
        if error := list(ending.failure(record, account, self._shown)):
            Screen(sys.stderr, self._plain).print(error)

    def close(self) -> None:
        with self._lock:
            self.live = False
            self._screen.hide()
