"""One trial's scores: live from one source, and at its end the one that counts."""

import math
import re
import time
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Literal

from autoft.core.direction import mode_for
from autoft.core.errors import InputError
from autoft.core.job import Reading
from autoft.core.recipe import MODEL
from autoft.core.trial import NO_SCORE, NOT_FINITE
from autoft.metrics import selection
from autoft.metrics.files import LogFiles
from autoft.metrics.metric import NUMBER, RECAP, TRAINING, Metric, Rank
from autoft.metrics.reports import Reports
from autoft.metrics.series import BAR, FILE, OUTPUT, REPORT, Series, Source, Value
from autoft.metrics.terminal import LONGEST, screen, shortened
from autoft.metrics.text import Text

_GRACE = 1.0  # seconds that a file's first value waits for the output to show it too
_EPILOGUE = re.compile(r"[WE]\d{4} .*torch/distributed/elastic/multiprocessing/api")


@dataclass(frozen=True)
class Outcome:
    readings: list[Reading]  # those not yet returned
    score: float | None = None
    source: str = ""  # where the score was read, and by which rule
    problem: str = ""  # why there is no score


class ScoreReader:
    def __init__(
        self,
        trial_dir: Path,
        metric: str | None,
        mode: str | None,
        rule: str | None,
        kept_by: str | None = None,
        ranks: int = 1,
    ) -> None:
        self._folder, self._name, self._mode, self._rule = trial_dir, metric, mode, rule
        wanted = Metric(metric) if metric else None
        self._streams = {name: Text(name, OUTPUT, wanted, ranks) for name in ("stdout", "stderr")}
        self._reports = Reports(wanted)
        self._files = LogFiles(trial_dir, wanted) if wanted else None
        self._live: tuple[str, Rank] | None = None
        self._given = 0  # the number of the last validation that was returned
        self._first_in_file = math.inf
        self._end = b""
        self.watches_files = wanted is not None
        self._picker = None  # reads the metric by which the script picks its model
        if kept_by:
            self._picker = ScoreReader(trial_dir, kept_by, mode_for(kept_by), None, ranks=ranks)

    def feed(self, stream: Literal["stdout", "stderr"], data: bytes) -> list[Reading]:
        self._end = (self._end + data)[-LONGEST:]
        if self._picker:
            self._picker.feed(stream, data)
        if stream == "stdout":
            self._reports.feed(data)
        text = self._streams[stream]
        text.feed(data)
        if not self._live and any(series.kind == BAR for series in text.series.values()):
            return self.poll()  # a file may hold what the bar rounds
        return self._news()

    def poll(self) -> list[Reading]:
        if self._files:
            self._files.poll()
        return self._news()

    def finish(self) -> Outcome:
        for text in self._streams.values():
            text.close()
        if not self._files and self._reports.chosen:  # they may tell which model was saved
            self._files = LogFiles(self._folder, Metric(self._reports.chosen))
        if self._files:
            self._files.poll(last=True)
        self.watches_files = False
        candidates = self._candidates()
        final = self._reports.final
        # A final result is maximised, so it cannot stand for a named metric that is minimised.
        named = candidates and (self._name or self._reports.chosen)
        readings = self._news(selection.leading(candidates) if candidates else None)
        if final is not None and not (named and self._mode == "min"):
            if not self._given:
                settled = None if self._mode else (self._name, "max")
                readings = [Reading(final, source="autoft.report", named=settled)]
            return _judged(readings, final, "autoft.report_final_result")
        if candidates:
            return self._pick(readings, candidates)
        last = "".join(screen(self._streams["stdout"].end)[-1:]).strip()
        if not self._name and re.fullmatch(NUMBER, last, re.I):
            return _judged(readings, float(last), "the last line of stdout")
        return Outcome(readings, problem=self._nothing_found())

    def tail(self) -> str:
        """The script's last lines, without what a launcher or a tracker adds after them."""
        lines = takewhile(lambda line: not _EPILOGUE.match(line), screen(self._end))
        own = [line for line in lines if not line.startswith("wandb:")] or screen(self._end)
        return "\n".join(shortened(line.expandtabs()) for line in own[-20:])

    def _sources(self) -> list[Source]:
        files = self._files.sources if self._files else []
        return [self._reports, *self._streams.values(), *files]

    def _candidates(self) -> list[Series]:
        sources = [self._reports] if self._reports.series else self._sources()
        return [series for source in sources for series in source.series.values()]

    def _news(self, leading: Series | None = None) -> list[Reading]:
        series = self._serving() or leading
        if series is None or not (values := series.after(self._given)):
            return []
        self._given = values[-1].number
        planned = self._planned_epochs(series) if series.place.epoch is not None else None
        readings = [Reading(v.score, v.progress, planned or v.total, series.source) for v in values]
        if series.kind == REPORT or (series.kind == OUTPUT and readings[-1].total):
            self.watches_files = False
        if self._mode is None:
            name = self._name or self._reports.chosen
            if not name:
                raise InputError(
                    "the script calls autoft.report without a name; add --mode max or --mode min, "
                    "or name the score, as in autoft.report(val_loss=x)"
                )
            self._mode = mode_for(name)
            readings[0] = replace(readings[0], named=(name, self._mode))
        return readings

    def _planned_epochs(self, series: Series) -> float | None:
        """The training's length, where another source tells it."""
        if self._files and self._files.state:
            return self._files.state.clock.epochs
        told = (text.clock.epochs for text in self._streams.values())
        done = series.values[-1].progress or 0
        return None if series.place.total else next((n for n in told if n and n >= done), None)

    def _serving(self) -> Series | None:
        """The first series to show the metric serves until one names it more exactly."""
        candidates = sorted(self._candidates(), key=lambda series: (series.rank, series.kind))
        if not candidates:
            return None
        first, in_bar = candidates[0], any(series.kind == BAR for series in candidates)
        if not self._live or first.rank < self._live[1] or first.kind == REPORT:
            ready = (s for s in candidates if s.rank == first.rank and self._is_ready(s, in_bar))
            self._live = next(((series.source, series.rank) for series in ready), self._live)
        return next((s for s in candidates if (s.source, s.rank) == self._live), None)

    def _is_ready(self, series: Series, in_bar: bool) -> bool:
        if series.rank.split == RECAP:
            return False
        if series.rank.split == TRAINING:  # a whole epoch has shown nothing better
            return series.values[0].progress != series.values[-1].progress
        if series.kind != FILE:
            return True
        if series.place.mark is None and series.count < 2:
            return False
        self._first_in_file = min(self._first_in_file, time.monotonic())
        waited = time.monotonic() - self._first_in_file
        return in_bar or waited >= (_GRACE if series.count < 2 else _GRACE / 20)

    def _pick(self, readings: list[Reading], candidates: list[Series]) -> Outcome:
        series = selection.leading(candidates)
        values = selection.sharpened(series, candidates)
        value, source = values[-1]
        text = self._streams.get(series.source)
        if value.progress == 0 and text and (text.clock.place.mark or 0) > 1:
            return Outcome(readings, problem=f"{NO_SCORE}: '{self._name}' came before any training")
        if not math.isfinite(value.score):
            return _judged(readings, value.score, source)
        rule, why = self._rule, ""
        if rule is None and (self._folder / MODEL / "best_model").exists():
            rule, why = "best", ", as the script saved best_model"
        state = self._files and self._files.state
        if state and (kept := selection.kept_by_trainer(state, self._folder, rule)):
            return _judged(readings, *kept)
        unseen = series.kind == BAR and series.count == 1 and (value.progress or 0) > 1
        if unseen and (rule == "best" or self._picker):
            advice = "log it to a file (Lightning: give the Trainer a logger), or add --score last"
            why = f"the script keeps its best model, but shows only the last '{self._name}'"
            return Outcome(readings, problem=f"{NO_SCORE}: {why}; {advice}")
        if self._picker and (picked := self._picker._at_best(values)):
            why = f"where {self._picker._name} is best, as that is the model that the script keeps"
            return _judged(readings, picked[0].score, f"{picked[1]}: the value {why}")
        if rule == "best":
            value, source = selection.best(values, self._mode or "max")
        which = f"the {rule or 'last'} of {series.count} values" if series.count > 1 else ""
        return _judged(readings, value.score, f"{source}: {which or 'the only value'}{why}")

    def _at_best(self, others: list[tuple[Value, str]]) -> tuple[Value, str] | None:
        """Among another metric's values, that of the validation at which this one is best."""
        if self.finish().score is None or not (candidates := self._candidates()):
            return None
        series = selection.leading(candidates)
        values = selection.sharpened(series, candidates)
        best, _ = selection.best(values, self._mode or "max")
        if series.count == others[-1][0].number:
            return next((pair for pair in others if pair[0].number == best.number), None)
        same = [pair for pair in others if best.progress and pair[0].progress == best.progress]
        return same[0] if len(same) == 1 else None

    def _nothing_found(self) -> str:
        import difflib  # only failures pay for it

        wanted = (self._name or "val accuracy").lower()
        names = [name for source in self._sources() for name in source.names() if name]
        near = sorted(
            list(dict.fromkeys(name[:60] for name in names))[:500],
            key=lambda name: -difflib.SequenceMatcher(None, wanted, name.lower()).ratio(),
        )
        seen = ", ".join(repr(name) for name in near[:8])
        if self._name:
            return f"{NO_SCORE}: '{self._name}' was not shown; names seen: {seen or 'none'}"
        hint = f"; name the score with --metric; names seen: {seen}" if seen else ""
        return f"{NO_SCORE}: the last line of stdout is not a bare number{hint}"


def _judged(readings: list[Reading], score: float, source: str) -> Outcome:
    if math.isfinite(score):
        return Outcome(readings, score, source)
    return Outcome(readings, problem=f"{NOT_FINITE}: {score} from {source}")
