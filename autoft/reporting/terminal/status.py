"""The output of `autoft status`."""

from collections.abc import Iterator

from autoft.core.record import Record
from autoft.reporting import formatting
from autoft.reporting.account import facts, gain
from autoft.reporting.terminal.panel import panel
from autoft.reporting.terminal.screen import Line

STYLES = {"running": "bold cyan", "finished": "bold green", "interrupted": "bold yellow"}


def status_lines(
    record: Record, shown: str, running: bool, now: float, width: int
) -> Iterator[Line]:
    state = facts.state(record, running)
    yield [
        f"{facts.script(record)} in {formatting.printable(shown)}: ",
        (state, STYLES.get(state, "bold red")),
    ]
    if not running:
        yield [facts.why_ended(record, shown)]
    if record.closed and record.closed.detail:
        yield from ([line] for line in formatting.output_lines(record, record.closed.detail))
    yield []
    yield from panel(record, shown, now, running, width)
    yield from ([line] for line in gain.gain(record).evidence)
