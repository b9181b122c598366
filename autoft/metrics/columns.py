"""A printed table, whose names stand only in its header."""

import re

from autoft.metrics.metric import NUMBER, Metric

_WIDE_GAP = re.compile(r" *[\t|\u2502\u2503] *| {2,}")
_ANY_GAP = re.compile(r"[\s|,\u2502\u2503]+")
_NUMBER = re.compile(rf"{NUMBER}%?", re.I)
_LONGEST_ROW = 400


class Columns:
    def __init__(self) -> None:
        self._headers: list[tuple[re.Pattern[str], list[str]]] = []  # each way to read the header

    @property
    def has_header(self) -> bool:
        return bool(self._headers)

    def with_names(self, line: str, metric: Metric) -> str:
        """A row as `name: value, name: value`. Any other line comes back as it is."""
        if metric.expression or len(line) > _LONGEST_ROW:
            return line
        for gap, names in self._headers:
            cells = _cells(gap, line)
            numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
            if len(cells) == len(names) and 2 * numbers >= len(cells):
                return ", ".join(f"{n}: {cell}" for n, cell in zip(names, cells, strict=True))
        if metric.may_be_in(line):
            found = [(gap, _cells(gap, line)) for gap in (_WIDE_GAP, _ANY_GAP)]
            headers = [(gap, names) for gap, names in found if _is_header(names, metric)]
            self._headers = headers or self._headers
        return line


def _cells(gap: re.Pattern[str], line: str) -> list[str]:
    return [cell for cell in gap.split(line.strip()) if cell]


def _is_header(cells: list[str], metric: Metric) -> bool:
    if len(cells) < 2 or any(_NUMBER.match(cell) or re.search("[=:]", cell) for cell in cells):
        return False
    ranks = map(metric.rank_of, cells)
    return any(rank and rank.qualified < 2 for rank in ranks)
