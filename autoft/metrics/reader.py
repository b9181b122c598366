"""One trial's scores: a curve while it runs, and at its end the value that counts."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

from autoft.core.constraint import folded
from autoft.core.direction import mode_for
from autoft.core.errors import InputError
from autoft.core.job import Reading
from autoft.core.recipe import MODEL
from autoft.core.trial import NO_SCORE
from autoft.core.vocabulary import TEST, TRAINING, UNLABELLED, VALIDATION, set_of_name
from autoft.metrics import scoring
from autoft.metrics.choice import Choice, choose
from autoft.metrics.events import TraceEvent
from autoft.metrics.files import LogFiles
from autoft.metrics.live import LiveCurve
from autoft.metrics.logged import Logged
from autoft.metrics.metric import NUMBER, Metric
from autoft.metrics.others import last_value_of, names_beside, other_metrics
from autoft.metrics.pairing import Pairing
from autoft.metrics.reports import Reports
from autoft.metrics.scoring import Verdict
from autoft.metrics.series import BAR, FRAMEWORK, OUTPUT, MetricValue, Series, Source
from autoft.metrics.terminal import LONGEST, screen, shortened
from autoft.metrics.text import Text
from autoft.metrics.trace import Trace
from autoft.metrics.unobserved import kept_as_best

Stream = Literal["stdout", "stderr"]
_EPILOGUE = re.compile(r"[WE]\d{4} .*torch/distributed/elastic/multiprocessing/api")
_MOST_OTHERS = 5
_FEW_VALUES = 200  # past this many, the series is chosen again only after each tenth more
_FEW_PAIRS = 20_000  # of values and files; past this, the kept model is found only at the end


@dataclass(frozen=True)
class Outcome(Verdict):
    readings: list[Reading] = field(default_factory=list)  # those not yet returned
    series: str = ""  # its shape, where the script shows several
    line: str = ""
    evidence: str = ""
    other_series: list[str] = field(default_factory=list)  # a line of each
    data_set: int | None = None  # as the series' name or its line says
    is_followed: bool = False  # a checkpoint is saved exactly when it improves
    is_before_training: bool = False  # all its values come before the first step
    metrics: dict[str, float] = field(default_factory=dict)  # the others, at the score's point


class ScoreReader:
    def __init__(
        self,
        trial_dir: Path,
        metric: str | None,
        mode: str | None,
        rule: str | None,
        ranks: int = 1,
        series: str = "",
        since: float = 0.0,
        epochs: float | None = None,
    ) -> None:
        """`series` is the shape that an earlier trial settled on, and `since` the launch's time.

        `epochs` is how many the script was asked for. What it prints itself ranks above that.
        """
        self._epochs = epochs
        self._folder, self._mode, self._rule, self._since = trial_dir, mode, rule, since
        self._metric = Metric(metric) if metric else None
        self._name = self._metric.text if self._metric else None
        self._wanted = (self._metric and self._metric.shape) or series
        self.trace = Trace()
        self.exists: Callable[[str], bool] = os.path.isfile
        self._streams = {
            name: Text(name, OUTPUT, self._metric, ranks, self.trace)
            for name in ("stdout", "stderr")
        }
        self._reports = Reports(self._metric, self.trace)
        self._logged: dict[str, Logged] = {}
        self._files = self._log_files(self._metric) if self._metric else None
        self._live = LiveCurve()
        self._chosen_at = (0, 0)  # the numbers of series and of values at the latest choice
        self._early: list[Reading] = []
        self._ends = {"stdout": b"", "stderr": b""}
        self.watches_files = self._metric is not None

    def runtime_settings(self) -> dict[str, Any]:
        """What the runtime should look for."""
        if self._metric is None or self._metric.expression:
            return {}
        words = re.findall(r"[^\W_]+", self._metric.text.lower()) or [self._metric.text]
        return {"metric": self._metric.text, "keyword": words[-1]}

    def feed(self, stream: Stream, data: bytes) -> list[Reading]:
        self._ends[stream] = (self._ends[stream] + data)[-LONGEST:]
        if stream == "stdout":
            self._reports.feed(data)
        text = self._streams[stream]
        text.feed(data)
        if not self._live.has_begun and any(s.kind == BAR for s in text.series.values()):
            return self.poll()  # a file may hold what the bar rounds
        return self._news()

    def apply(self, event: TraceEvent) -> list[Reading]:
        self.trace.apply(event)
        if event["event"] != "metrics" or self._metric is None:
            return []
        source = event["source"]
        logged = self._logged.setdefault(source, Logged(source, self._metric))
        if not event.get("early"):
            logged.add(event, self.trace.now(), self._streams["stdout"].clock.fold)
            return self._news()
        score = logged.early_score(event)
        if score is None or self._live.has_begun:
            return []
        self._early.append(Reading(score, event["progress"], event["total"], "an extra validation"))
        return self._early[-1:]

    def poll(self) -> list[Reading]:
        if self._files:
            self._files.poll()
        return self._news()

    @property
    def count(self) -> int:
        """Of the values in the output."""
        return sum(s.count for text in self._streams.values() for s in text.series.values())

    @property
    def total(self) -> float | None:
        """The progress at which the training ends, where known."""
        return self._live.series.values[-1].total if self._live.series else None

    def trains_on(self) -> bool | None:
        """Whether the training has gone on after the latest validation; None if nothing tells."""
        last = self._live.series.values[-1] if self._live.series else None
        if last and last.progress and last.total:
            if last.progress >= last.total:
                return False
            if not self.trace.steps:
                return True
        if self.trace.steps:
            return not (last and last.moment) or self.trace.steps > last.moment.steps
        return False if self.trace.exiting else None

    def early_question(self) -> Verdict | None:
        """What the user will have to settle, once two validations have shown it."""
        candidates = self._candidates()
        if self._wanted or not candidates:
            return None
        choice = self._choose(candidates)
        shown = [choice.series] if choice.series else choice.options
        if choice.folds or any(series.count < 2 for series in shown):
            return None
        last = shown[0].values[-1] if shown else None
        if last and last.progress and last.total and last.progress > last.total / 2:
            return None  # to let it end costs less than to train it again
        if choice.series and not self.trace.steps and choice.series.position.epoch in (None, 1):
            return None  # these may be the batches before the first validation
        return self._question(choice)

    def finish(self, stopped: bool = False) -> Outcome:
        """`stopped`: the training was cut short, so only a checkpoint that it kept can score."""
        for text in self._streams.values():
            if stopped:
                text.drop_unfinished()
            text.close()
        if not self._files and self._reports.chosen:  # they may tell which model was saved
            self._files = self._log_files(Metric(self._reports.chosen))
        if self._files:
            self._files.poll(last=True)
        self.watches_files = False
        candidates = self._candidates()
        choice = self._choose(candidates) if candidates else None
        is_users_choice = self._metric and self._metric.shape
        if choice and not (choice.series or choice.options or is_users_choice):
            choice = choose(candidates, self.trace, self._sign)  # worded otherwise here
        if choice and choice.series:
            self._live.consider(choice.series, in_bar=False, at_end=True)
        readings = self._readings()

        final = self._reports.final
        # A final result is maximised, so it cannot stand for a named metric that is minimised.
        is_minimised = candidates and (self._name or self._reports.chosen) and self._mode == "min"
        returned = self._reports.returned
        if final is not None and (not is_minimised or (returned is not None and self._name)):
            if not self._live.has_begun:
                named = None if self._mode else (self._name, "max")
                readings = [Reading(final, source="autoft.report", named=named)]
            source = "autoft.report_final_result" if returned is None else "the function's result"
            verdict = scoring.judged(final, source)
        elif choice and (choice.series or choice.options):
            verdict = self._question(choice) or self._score(choice, candidates, stopped)
        else:
            verdict = self._last_line()
        outcome = Outcome(**vars(verdict), readings=readings, metrics=returned or {})
        if not (choice and choice.series):
            return outcome
        series = choice.series
        several = "#" in series.shape or sum(s.source == series.source for s in candidates) > 1
        shape = series.shape if several else ""
        line = shortened(series.example.strip())
        others = self._other_metrics(verdict.value or series.values[-1], series, candidates)
        rest = [other for other in candidates if other.shape != series.shape][:_MOST_OTHERS]
        last = series.values[-1].moment
        return replace(
            outcome,
            series=shape,
            line=line,
            evidence=choice.evidence,
            metrics=others | outcome.metrics,
            other_series=[f"{s.source}: {shortened(s.example.strip() or s.shape)}" for s in rest],
            data_set=self._data_set(series),
            is_followed=Pairing(self.trace, series, self._sign).follows_records(),
            is_before_training=bool(self.trace.steps and last and not last.steps),
        )

    def _data_set(self, series: Series) -> int:
        is_name = self._metric and not self._metric.expression
        named = set_of_name(self._name or "") if is_name else None
        heading = set_of_name(series.shape.rpartition(": ")[0])
        if series.rank.split == UNLABELLED and heading in (VALIDATION, TEST):
            return heading
        return series.rank.split if named is None else named

    def last_value_of(self, name: str) -> float | None:
        """Of any metric, from the start and the end of the output."""
        parts = [part for text in self._streams.values() for part in (text.start, text.end)]
        return last_value_of(name, screen(b"\n".join(parts)))

    def _other_metrics(
        self, value: MetricValue, series: Series, candidates: list[Series]
    ) -> dict[str, float]:
        tracked = {
            n: x for logged in self._logged.values() for n, x in logged.at(value, series).items()
        }
        last_lines = [line for text in self._streams.values() for line in text.last_lines()]
        found = other_metrics(value, series, candidates, tracked, last_lines)
        own = Metric(self._name or self._reports.chosen or "score")
        return {
            name: score
            for name, score in found.items()
            if not (own.rank_of(name) and abs(score - value.score) <= value.tolerance + 1e-7)
            if folded(name) != folded(own.text)
        }

    def tail(self) -> str:
        """The script's last lines, without what a launcher or a tracker adds after them."""
        shown = screen(self._ends["stdout"] + b"\n" + self._ends["stderr"])
        lines = takewhile(lambda line: not _EPILOGUE.match(line), shown)
        own = [line for line in lines if not line.startswith("wandb:")] or shown
        return "\n".join(shortened(line.expandtabs()) for line in own[-20:])

    @property
    def _sign(self) -> float:
        return -1.0 if self._mode == "min" else 1.0

    def _log_files(self, metric: Metric) -> LogFiles:
        return LogFiles(self._folder, metric, self.trace, self._since)

    def _sources(self) -> list[Source]:
        files = self._files.sources if self._files else []
        return [self._reports, *self._logged.values(), *self._streams.values(), *files]

    def _candidates(self) -> list[Series]:
        sources = [self._reports] if self._reports.series else self._sources()
        return [series for source in sources for series in source.series.values()]

    def _choose(self, candidates: list[Series]) -> Choice:
        wanted = "" if self._reports.series else self._wanted
        return choose(candidates, self.trace, self._sign, wanted)

    def _news(self) -> list[Reading]:
        candidates = self._candidates()
        count = sum(series.count for series in candidates)
        known = sum(len(source.series) for source in self._sources())
        known_before, count_before = self._chosen_at
        is_due = count > count_before and (count <= _FEW_VALUES or count > 1.1 * count_before)
        is_waiting = self._live.series is None and 0 < count <= _FEW_VALUES
        if is_due or is_waiting or known != known_before:
            self._chosen_at = known, count
            in_bar = any(series.kind == BAR for series in candidates)
            self._live.consider(self._choose(candidates).series if candidates else None, in_bar)
        return self._readings()

    def _readings(self) -> list[Reading]:
        (values, restarts), series = self._live.news(), self._live.series
        if not (values and series):
            return []
        named = self._settle_mode()
        planned = self._planned_epochs(series) if series.position.epoch is not None else None
        readings = [Reading(v.score, v.progress, planned or v.total, series.source) for v in values]
        if series.kind <= FRAMEWORK or (series.kind == OUTPUT and readings[-1].total):
            self.watches_files = False
        readings[-1] = replace(readings[-1], kept=self._kept_score(series))
        if restarts:
            readings = [*self._early, *readings]
        readings[0] = replace(readings[0], named=named, restarts=restarts)
        return readings

    def _settle_mode(self) -> tuple[str, str] | None:
        """The metric and its mode, where the first `autoft.report` has just told them."""
        if self._mode is not None:
            return None
        name = self._name or self._reports.chosen
        if not name:
            raise InputError(
                "the script calls autoft.report without a name; add --mode max or --mode min, "
                "or name the score, as in autoft.report(val_loss=x)"
            )
        self._mode = mode_for(name)
        return name, self._mode

    def _kept_score(self, series: Series) -> float | None:
        if self._rule or series.count * len(self.trace.files) > _FEW_PAIRS:
            return None
        kept = Pairing(self.trace, series, self._sign, self.exists, running=True).kept()
        return kept.value.score if kept else None

    def _planned_epochs(self, series: Series) -> float | None:
        """The training's length, where another source tells it."""
        if series.kind > FRAMEWORK and self._files and self._files.state:
            return self._files.state.clock.epochs
        told = (*(text.clock.epochs for text in self._streams.values()), self._epochs)
        done = series.values[-1].progress or 0
        return None if series.position.total else next((n for n in told if n and n >= done), None)

    def _question(self, choice: Choice) -> Verdict | None:
        name, series = self._name or "", choice.series
        if series is None:
            return scoring.ask_which(name, choice, bool(self._metric and self._metric.expression))
        if self._metric and series.rank.split in (UNLABELLED, TEST, TRAINING) and not self._wanted:
            twin = self._metric.validation_twin(names_beside(series))
            twin = None if twin and set_of_name(twin) == series.rank.split else twin
            return scoring.ask_about_twin(name, series, twin) if twin else None
        return None

    def _score(self, choice: Choice, candidates: list[Series], stopped: bool) -> Verdict:
        series = choice.series
        assert series
        text = self._streams.get(series.source)
        if series.values[-1].is_untrained and text and (text.clock.position.done or 0) > 1:
            return Verdict(problem=f"{NO_SCORE}: '{self._name}' came before any training")
        rule = self._rule
        if rule is None and not self.trace.files and not stopped:  # no save was seen
            state = self._files and self._files.state
            if state and (verdict := kept_as_best(state, self._folder)):
                return verdict
            if (self._folder / MODEL / "best_model").exists():
                rule = "best"
        of_best = "best" in (self._name or "").lower()
        saves = Pairing(
            self.trace, series, self._sign, self.exists, choice.closing, of_best, stopped
        )
        return scoring.score_of(choice, candidates, saves, rule)

    def _last_line(self) -> Verdict:
        last = "".join(screen(self._streams["stdout"].end)[-1:]).strip()
        if not self._name and re.fullmatch(NUMBER, last, re.I):
            return scoring.judged(float(last), "the last line of stdout")
        import difflib  # only failures pay for it

        shown = (name[:60] for source in self._sources() for name in source.names() if name.strip())
        wanted = (self._name or "val accuracy").lower()
        names = sorted(
            list(dict.fromkeys(shown))[:500],
            key=lambda name: -difflib.SequenceMatcher(None, wanted, name.lower()).ratio(),
        )
        seen = ", ".join(repr(name) for name in names[:8])
        if self._metric:
            asked = f"{self._name} | {self._metric.shape}" if self._metric.shape else self._name
            problem = f"'{asked}' was not shown; names seen: {seen or 'none'}"
        else:
            hint = f"; name the score with --metric; names seen: {seen}" if seen else ""
            problem = f"the last line of stdout is not a bare number{hint}"
        question = f"{self.tail()}\nName the score with --metric." if seen else ""
        return Verdict(problem=f"{NO_SCORE}: {problem}", question=question)
