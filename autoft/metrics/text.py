"""Scores in running text: standard output, standard error, logs and JSON."""

import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from autoft.core.vocabulary import RECAP, SET_NAMES, UNLABELLED, only_set_in
from autoft.frameworks import FRAMEWORKS
from autoft.metrics.columns import Columns
from autoft.metrics.metric import FOLD, Mention, Metric, Rank, metric_names, shape_of
from autoft.metrics.series import BAR, OUTPUT, Clock, MetricValue, Position, Source, Surroundings
from autoft.metrics.terminal import LONGEST, Lines, as_text, screen
from autoft.metrics.trace import Moment, Trace

_COUNT = (
    r"""(?:\(\w+\))?["']?[ \t]*+[:=#]?[ \t]*+["'\[(]? *+((?>\d{1,12}(?:\.\d+)?(?:e-\d+)?))"""
    r"(?![\w%]|:\d\d\b(?!%))(?:\]? ?(?:/|of) *+\[?(\d{1,12}))?"
)
_ALONE = r"(?<![\w/-])(?<!per )"
_EPOCH = re.compile(rf"{_ALONE}ep(?:och)?{_COUNT}", re.I)
_STEP = re.compile(rf"{_ALONE}(?:global_)?(?:step|iter|iteration){_COUNT}", re.I)
_PLANNED = re.compile(
    rf"{_ALONE}(?<!warmup )(?:(?:num_train_|num_|n_|max_|total_)?(epochs)|max_(?:steps|iters))"
    r"""["']? *+[:=] *+(\d{1,12}(?:\.\d+)?)""",
    re.I,
)
_CUES = (b"epoch", b"step", b"iter", b"validat", b" metrics:", b"train", b"test", b"eval", b"fold")
_FOLD = re.compile(
    r"(?<![\w/-])(?:fold|seed|split|run|repeat)[ :=#_\[]{0,3}(\d{1,9})\b(?!\.\d)", re.I
)
_OVER_FOLDS = re.compile(r"\b(?:cv|oof|out.of.fold|overall)\b", re.I)
_HISTORY = re.compile(r"""["']([\w/ -]+)["']: \[([^\[\]'"]+,[^\[\]'"]+)\]""")
_AVERAGED = re.compile(r"\b(?:ema|swa|averaged)\b", re.I)
_LONGEST_HEADING = 8  # words
_HEADING = re.compile(r"\b(?:train|val|eval|test)\w{0,9} metrics:\s*$", re.I)
_BEST = re.compile(r"\b(?:best|saving|saved)\b", re.I)
_NO_LABEL = re.compile(rf"{_BEST.pattern}|Namespace\(", re.I)
_UNTRAINED = re.compile(r"\b(?:before (?:train|fine)|initial\b|untrained|zero.shot)", re.I)
# A log line may follow a tqdm bar without a line end, and a JSON list may hold many records.
_JOINT = re.compile(r"(\[\d[\d:]{3,9}[<,][^\]]{0,400}\]|\}(?=, ?\{))")
_BAR = re.compile(r"%\||\[\d[\d:]{3,9}[<,]|\u2501|\[[=>.]{8}|^ {40}")
_FRACTIONAL = [part for framework in FRAMEWORKS for part in framework.fractional_lines]
_BATCH = re.compile(r"(?<![\d.])(\d{1,12})/ *+\d++(?:\]| \[| \u2501)")
_LAST_BATCH = re.compile(r"\[ *+(\d++)/ *+\1\]")
_NEAR_LINES, _NEAR_BYTES = 8, 1000  # how far from a score other metrics are looked for
_THOROUGH = 1 << 16  # settings are printed at the start, so this much is read line by line
_FLOOD = 20_000  # past this many values, output that outruns the reader is sampled


class _Held(NamedTuple):
    seen: Mention
    position: Position
    batch: int
    moment: Moment | None
    line: str


class Text(Source):
    def __init__(
        self,
        name: str,
        kind: int,
        metric: Metric | None,
        ranks: int = 1,
        trace: Trace | None = None,
    ) -> None:
        super().__init__(name, ranks)
        self.kind, self.metric = kind, metric
        self._trace = trace  # None for a file
        self._columns = Columns()
        self._recent: deque[tuple[int, str]] = deque(maxlen=3 * _NEAR_LINES)
        self._open: list[Surroundings] = []  # of values whose next lines are still to come
        self.clock = Clock()
        self.start = self.end = b""
        self._lines = Lines()
        self._size = self._mentions = 0
        self._firm: tuple[float | None, Rank] | None = None  # the last value outside a bar
        self._held: dict[str, _Held] = {}  # each bar's latest value, by its shape
        self._shown: float | None = None
        self._stale: float | None = None
        self._heading = ""  # names the split of the indented lines below it
        self._section = ""  # the set of data that the latest short line of prose named
        self._line = self._section_line = self._value_line = 0  # numbers of lines

    def feed(self, data: bytes) -> None:
        self.start += data[: LONGEST - len(self.start)]
        if data.strip() or not self.end.endswith(b"\n"):
            self.end = (self.end + data)[-LONGEST:]
        if self.metric and (data := self._lines.whole(data)):
            for part, is_read in self._worth_reading(data, self.metric):
                if not is_read:
                    self._skim(part)
                    continue
                for line in as_text(part).replace("\r\n", "\n").splitlines(keepends=True):
                    for piece in _JOINT.sub("\\1\n", line[-LONGEST:]).split("\n"):
                        if piece.strip():
                            self._read(piece, self.metric)
            self._size += len(data)

    def _skim(self, part: bytes) -> None:
        """Keeps the lines at both ends of what is not read, since they may stand beside a score."""
        if len(part) > 2 * _NEAR_BYTES:
            start, end = part[:_NEAR_BYTES], part[-_NEAR_BYTES:]
            part = start.rpartition(b"\n")[0] + b"\n" + end.partition(b"\n")[2]
        for line in screen(part):
            self._line += 1
            self._remember(line)

    def _remember(self, line: str) -> None:
        self._open = [lines for lines in self._open if len(lines.after) < _NEAR_LINES]
        for lines in self._open:
            if lines.number < self._line:
                lines.after.append((self._line, line))
        self._recent.append((self._line, line))

    def last_lines(self) -> list[str]:
        """Those after the metric's last value."""
        return [line for number, line in self._recent if number > self._value_line]

    def drop_unfinished(self) -> None:
        """For a stopped trial: a running mean over the first batches is no validation."""
        self._held = {
            shape: held
            for shape, held in self._held.items()
            if held.seen.mean is None or _LAST_BATCH.search(held.line)
        }

    def close(self) -> None:
        self.feed(b"\n")
        self._release()

    def names(self) -> list[str]:
        return metric_names(as_text(self.end + b"\n" + self.start))

    def _worth_reading(self, data: bytes, metric: Metric) -> Iterator[tuple[bytes, bool]]:
        """True with the lines that may hold the metric, and with the first and last labels."""
        expression = metric.expression
        flooded = self._mentions > _FLOOD and len(data) > LONGEST // 2 and self.kind == OUTPUT
        if flooded and not expression:
            before = max(0, data.translate(FOLD).rfind(metric.keyword) - 256)
            data = data[max(data.rfind(b"\n", 0, before), data.rfind(b"\r", 0, before)) + 1 :]
        if self._size < _THOROUGH or (
            expression and expression.search(as_text(data).replace("\r", "\n"))
        ):
            yield data, True
            return
        folded, at = data.translate(FOLD).replace(b"\r", b"\n"), 0
        while at < len(data):
            if self._columns.has_header:  # a row does not hold the metric's name
                yield data[at:], True
                return
            hit = -1 if expression else folded.find(metric.keyword, at)
            stop = len(data) if hit < 0 else hit
            spots = {hit, folded.find(b"epoch", at, stop)}
            spots |= {folded.rfind(cue, at, stop) for cue in _CUES}
            for spot in sorted(spots):
                if spot >= at:
                    start = folded.rfind(b"\n", 0, spot) + 1
                    yield data[at:start], False
                    at = folded.index(b"\n", spot) + 1
                    yield data[start : at + data.startswith(b"\r\n", at - 1)], True
            if hit < 0:
                yield data[at:], False
                return

    def _read(self, line: str, metric: Metric) -> None:
        if "[" in line and (epochs := _as_epochs(line)):
            for epoch in epochs:
                self._read(epoch, metric)
            return
        self._line += 1
        line = self._without_new_best(self._columns.with_names(line, metric))
        own_label = self._label(line)
        if any(held.position.epoch != self.clock.position.epoch for held in self._held.values()):
            self._release()
        if line.startswith("Validat"):
            self._stale = None
        if heading := _HEADING.search(line[-40:]):
            self._heading = heading[0]
        elif not line[0].isspace():
            self._heading = ""

        mentions = metric.find(line if metric.expression else self._heading + line)
        in_bar = line.endswith("\r") or bool(_BAR.search(line) and not _is_finished_bar(line))
        if not in_bar:
            self._note_section(line, own_label, has_value=bool(mentions))
        if mentions:
            self._take(mentions, line, own_label, in_bar)
        if not in_bar:
            self._remember(line)

    def _take(self, mentions: list[Mention], line: str, own_label: bool, in_bar: bool) -> None:
        position = self.clock.position
        self._mentions += mentions[0].rank.split <= UNLABELLED
        batch = _BATCH.search(_STEP.sub("", _EPOCH.sub("", line)))
        for seen in mentions:
            if batch and seen.mean is not None:
                self._hold(seen._replace(score=seen.mean), position, int(batch[1]), line)
                if position.epoch is None and _LAST_BATCH.search(line):
                    self._release()  # no label will tell where the next validation begins
            elif in_bar:
                self._hold(seen, position, int(batch[1]) if batch else 1, line)
            else:
                self._add(seen, position, own_label, line)
        self._value_line = self._line

    def _without_new_best(self, line: str) -> str:
        """In "New best! epoch 3 ...", the value is this epoch's and not a look back."""
        if (best := _BEST.search(line)) and (epoch := _EPOCH.search(line)):
            done = self._firm[0] if self._firm else None
            is_new = done is None or float(epoch[1]) + self.clock.from_zero > done
            if best.start() < epoch.start() and is_new:
                return line[epoch.start() :]
        return line

    def _note_section(self, line: str, own_label: bool, has_value: bool) -> None:
        """A line such as "Evaluating on the test set" tells what the values below it are of."""
        is_short = not has_value and len(line.split()) <= _LONGEST_HEADING
        name = ""
        if is_short and not _BEST.search(line) and not re.search(r"\d\.\d|=", line.strip("= \n")):
            split = only_set_in(line)
            name = SET_NAMES.get(RECAP if split is None else split, "")
            name = "averaged" if _AVERAGED.search(line) else name
            name = "overall" if _OVER_FOLDS.search(line) and self.clock.fold is not None else name
        if name:
            self._section, self._section_line = name, self._line
        elif own_label and self._line > self._section_line + 1:
            self._section = ""

    def _add(self, seen: Mention, position: Position, own_label: bool, line: str) -> None:
        self._held = {shape: h for shape, h in self._held.items() if h.seen.rank < seen.rank}
        if not self._firm or self._firm[0] != position.epoch or seen.rank < self._firm[1]:
            self._firm = position.epoch, seen.rank
        is_pattern = self.metric and self.metric.expression
        in_section = self._section and not (self._heading or is_pattern)
        shape = f"{self._section}: {seen.shape}" if in_section else seen.shape
        series = self.series_for(seen.rank, shape, self.kind)
        series.example = series.example or line
        if not series.values and _UNTRAINED.search(line):
            position = Position(epoch=0)
        elif own_label and series.count == 1 and series.position.done is None:
            series.values[0].progress = 0  # it came before the loop that labels its values
        position = position._replace(
            unique=position.unique and (own_label or self.clock.fractional)
        )
        follows = self._line == self._value_line + 1
        lines = Surroundings(line, self._line, tuple(self._recent)[-_NEAR_LINES:])
        self._open.append(lines)
        series.add(
            MetricValue(
                seen.score, position, seen.tolerance, self._now(), own_label, follows, lines
            )
        )

    def _now(self) -> Moment | None:
        return self._trace.now() if self._trace else None

    def _label(self, line: str) -> bool:
        clock = self.clock
        for planned in _PLANNED.finditer(line):
            setattr(clock, "epochs" if planned[1] else "steps", float(planned[2]))
        if fold := _FOLD.search(line):
            clock.fold = int(fold[1])
        end = cut.start() if (cut := _NO_LABEL.search(line)) and "{" not in line else len(line)
        epoch, step = _EPOCH.search(line, 0, end), _STEP.search(line, 0, end)
        if not epoch and not step:
            return False
        clock.fractional |= any(map(line.__contains__, _FRACTIONAL))
        clock.set(float(epoch[1]) if epoch else None, float(step[1]) if step else None)
        if epoch and self._trace:
            self._trace.epoch = clock.epoch
        if epoch and epoch[2]:
            clock.epochs = float(epoch[2])
        if step and step[2]:
            clock.steps = float(step[2])
        return True

    def _hold(self, seen: Mention, position: Position, batch: int, line: str) -> None:
        """A bar shows running or old values. Its last one in an epoch counts, unless a line
        of that epoch states the value."""
        if self._firm and self._firm[0] == position.epoch and self._firm[1] <= seen.rank:
            return
        if batch == 0 and seen.score == self._shown:
            self._stale = seen.score  # a bar may show it until the next validation
        if seen.score == self._stale:
            return
        # Only the start of a bar stays the same: names come and go behind it.
        start = re.split(r"[\d|\u2501]", line.strip())[0]
        shape = f"{shape_of(start)} {seen.shape.split(' ')[-1]}".strip()
        if shape in self._held and position.epoch is None and batch < self._held[shape].batch:
            self._release()
        self._held[shape] = _Held(seen, position, batch, self._now(), line)
        self._shown, self._stale = seen.score, None

    def _release(self) -> None:
        held, self._held = self._held, {}
        for shape, (seen, position, _, moment, line) in held.items():
            series = self.series_for(seen.rank, shape, BAR)
            series.example = series.example or line
            series.add(MetricValue(seen.score, position, seen.tolerance, moment))


def _as_epochs(line: str) -> list[str]:
    """A line for each epoch of a printed history: lists of one length, a loss among them."""
    lists = {name: values.split(",") for name, values in _HISTORY.findall(line)}
    if len(lists) < 2 or len(set(map(len, lists.values()))) > 1 or "loss" not in " ".join(lists):
        return []
    rows = zip(*lists.values(), strict=True)
    return ["history " + ", ".join(map(": ".join, zip(lists, row, strict=True))) for row in rows]


def _is_finished_bar(line: str) -> bool:
    return any(framework.finished_bar.match(line) for framework in FRAMEWORKS)
