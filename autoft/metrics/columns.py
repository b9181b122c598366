"""Printed tables, whose names stand only in a header or in a fixed wording."""

import re

from autoft.metrics.metric import NUMBER, Metric

_WIDE_GAP = re.compile(r" *[\t|\u2502\u2503] *| {2,}")
_ANY_GAP = re.compile(r"[\s|,\u2502\u2503]+")
_NUMBER = re.compile(rf"{NUMBER}%?", re.I)
_LONGEST_ROW = 400
_LABELLED_ROW = re.compile(r"\s*([^\d:=]+?)((?:\s+[-+]?\d*\.?\d+){3,9})\s*")
_BY_CLASS = ["precision", "recall", "f1-score"]  # scikit-learn's report; a count follows
_COCO = re.compile(r"\((A[PR])\) @\[ IoU=(\S+) *\| area= *(\w+) \| maxDets= *(\d+) \] = (\S+)")


class Columns:
    def __init__(self) -> None:
        self._headers: list[tuple[re.Pattern[str], list[str]]] = []  # each way to read the header
        self._is_by_class = False

    @property
    def has_header(self) -> bool:
        return bool(self._headers) or self._is_by_class

    def with_names(self, line: str, metric: Metric) -> str:
        """A row as `name: value, name: value`. Any other line comes back as it is."""
        if metric.expression or len(line) > _LONGEST_ROW:
            return line
        if coco := _COCO.search(line):
            return _coco_row(*coco.groups())
        self._is_by_class |= line.split()[:3] == _BY_CLASS
        if self._headers and metric.find(line):  # what seemed a header was a line of code, say
            return line
        for gap, names in self._headers:
            cells = _cells(gap, line)
            numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
            if len(cells) == len(names) and 2 * numbers >= len(cells) and not self._is_by_class:
                return ", ".join(f"{n}: {cell}" for n, cell in zip(names, cells, strict=True))
        if self._is_by_class and (row := _LABELLED_ROW.fullmatch(line)):
            label, columns = row[1], zip(_BY_CLASS, row[2].split(), strict=False)
            is_label = bool(metric.rank_of(label))
            return ", ".join(
                f"{n} {label}: {x}" if is_label else f"{label} {n}: {x}" for n, x in columns
            )
        if metric.may_be_in(line):
            found = [(gap, _cells(gap, line)) for gap in (_WIDE_GAP, _ANY_GAP)]
            headers = [(gap, names) for gap, names in found if _is_header(names, metric)]
            self._headers = headers or self._headers
        return line


def headings_in(line: str) -> list[str]:
    """The names of its columns, if this line may be a table's header."""
    ways = (_cells(gap, line) for gap in (_WIDE_GAP, _ANY_GAP))
    return next(filter(_are_names, ways), [])


def _coco_row(kind: str, overlap: str, area: str, detections: str, value: str) -> str:
    """Under the usual names: AP and mAP, AP50, APs, AR100 and so on."""
    name = kind + ("" if ":" in overlap else overlap[2:]) + ("" if area == "all" else area[0])
    name += detections if name == "AR" else ""
    return f"{name}: {value}, m{name}: {value}"


def _cells(gap: re.Pattern[str], line: str) -> list[str]:
    return [cell for cell in gap.split(line.strip()) if cell]


def _are_names(cells: list[str]) -> bool:
    return len(cells) > 1 and not any(_NUMBER.match(c) or re.search("[=:]", c) for c in cells)


def _is_header(cells: list[str], metric: Metric) -> bool:
    if not _are_names(cells):
        return False
    ranks = map(metric.rank_of, cells)
    return any(rank and rank.qualified < 2 for rank in ranks)
