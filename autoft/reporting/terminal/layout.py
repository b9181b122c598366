"""The shapes that printed lines take."""

from collections.abc import Iterator

from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.terminal.screen import Line


def paragraph(text: str, width: int | None, bullet: str = "") -> Iterator[Line]:
    """Broken between words on a terminal."""
    lines = [text]
    if width:
        lines = formatting.wrapped(text.split(" "), width - len(bullet))
    for index, line in enumerate(lines):
        yield [" " * len(bullet) if index else bullet, line]


def score(trial: Trial) -> str:
    return "-" if trial.score is None else formatting.number(trial.score)


def entry(label: str, text: str) -> Line:
    return [(f"{label:<9}", "cyan"), text]


def table(rows: list[list[str]]) -> Iterator[Line]:
    rows = [list(map(formatting.printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for index, row in enumerate(rows):
        text = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        yield [(f"  {text.rstrip()}", "" if index else "dim")]
