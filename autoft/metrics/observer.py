"""Watches one trial: keeps its output and its trace on disk, and hands them to the readers.

With those, a trial that has run can be read again under another metric.
"""

import json
import os
import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO

from autoft.core import vocabulary
from autoft.core.constraint import folded
from autoft.core.job import Job, Reading
from autoft.core.marks import is_settled
from autoft.core.observed import Observed
from autoft.core.recipe import Recipe
from autoft.core.trial import TEST
from autoft.core.vocabulary import SET_NAMES, set_of_name, without_set
from autoft.metrics.arrival import Arrivals
from autoft.metrics.columns import headings_in
from autoft.metrics.events import EventSplitter, TraceEvent
from autoft.metrics.marking import Marker
from autoft.metrics.metric import pairs_in
from autoft.metrics.reader import Outcome, ScoreReader, Stream
from autoft.metrics.scoring import Verdict
from autoft.metrics.terminal import screen
from autoft.runtime import channel, random_state

PEAK_MEMORY = "peak_memory_mb"
EVENTS = "events.jsonl"
_MOST_RECORDED = 200_000  # events; a trial with more is trained again and not read again
_END_BYTES = 1 << 18
_PLACE_IN_CODE = re.compile(r"(?<!\S)\S+\.\w+:\d+:")  # a warning's file and line
_CLOCK_LAG = 0.05  # seconds by which a file's time may lag behind ours


class Observer:
    def __init__(
        self,
        job: Job,
        recipe: Recipe,
        trial_dir: Path,
        log: IO[bytes],
        on_event: Callable[[TraceEvent], None] = lambda _: None,
    ) -> None:
        self._job, self._log, self._on_event = job, log, on_event
        self._since = time.time() - _CLOCK_LAG
        self.reader = _reader(job, recipe, trial_dir, self._since)
        self._arrivals = Arrivals(recipe, job.params)
        self._splitters = {"stdout": EventSplitter(), "stderr": EventSplitter()}
        self._path = trial_dir / EVENTS
        self._events: list[TraceEvent] = []  # each with "at", the size of the log when it came
        self._errors: list[str] = []
        self._first_byte = 0
        self._marker = Marker()
        self._missing: dict[str, str] = {}
        self._checked = False
        self.question: Verdict | None = None  # set by `look_for_question`

    @property
    def has_nothing_to_tune(self) -> bool:
        return bool(self._job.needed) and self._missing.keys() >= set(self._job.needed)

    @property
    def has_shown_enough(self) -> bool:
        """For a control."""
        return self._job.like is not None and is_settled(self._job.like, self._marker.marks)

    def variables(self) -> dict[str, str]:
        """For the trial's environment. Call it once the log's own first line is written."""
        self._first_byte = self._log.tell()
        settings = self.reader.runtime_settings() | self._arrivals.runtime_settings()
        settings["early_validations"] = self._job.may_stop
        settings["random_state"] = self._job.random_state
        return {channel.SETTINGS: channel.encode_settings(settings)}

    def feed(self, stream: Stream, data: bytes) -> list[Reading]:
        readings = []
        self.reader.trace.time = round(time.time() - self._since, 3)
        for piece in self._splitters[stream].split(data):
            if isinstance(piece, bytes):
                self._log.write(piece)
                count = self.reader.count
                readings += self.reader.feed(stream, piece)
                if self.reader.count > count:  # so that its time is kept
                    self._record({"event": "value"})
            else:
                readings += self._apply(piece)
        self._log.flush()
        if not self._checked and (self.reader.trace.steps or readings):
            self._missing, self._checked = self._arrivals.lost(), True
        self._marker.read(readings)
        return readings

    def poll(self) -> list[Reading]:
        """Of the files that hold scores."""
        readings = self.reader.poll() if self.reader.watches_files else []
        self._marker.read(readings)
        return readings

    def look_for_question(self) -> None:
        self.question = self.reader.early_question()

    def finish(self, completed: bool) -> tuple[Outcome, Observed]:
        """`completed`: the script ran to its end, and exited with 0."""
        outcome = self.reader.finish(stopped=not completed)
        if self.question and not completed:
            outcome = replace(outcome, **vars(self.question))
        asks = bool(outcome.question) and (completed or self.question is not None)
        outcome = _with_all_metrics(outcome, self.reader, self._job, self._events)
        has_marks = self._job.random_state is not None
        if completed:
            self._missing = self._arrivals.lost()
        if completed and has_marks:
            self._marker.read(outcome.readings)
            self._marker.end(outcome, self.reader.trace, self._job.constrained)
        if total := self.reader.total:
            self._arrivals.note_use("the training's length", [total])
        (self._path.parent / random_state.COUNTER).unlink(missing_ok=True)
        self._write_events()
        trace = self.reader.trace
        observed = Observed(
            python=trace.observed,
            no_folder_flag=self._arrivals.declined,
            values=self._arrivals.values(),
            missing=self._missing,
            in_use=self._arrivals.in_use,
            optimizer=self._arrivals.optimizer,
            marks=self._marker.marks if has_marks else {},
            on_gpu=self._marker.on_gpu,
            errors=self._errors,
        )
        return outcome, with_outcome(observed, outcome if asks else replace(outcome, question=""))

    def _record(self, event: TraceEvent) -> None:
        event["at"], last = self._log.tell(), self._events[-1:]
        repeats = event["event"] == "step" and last and last[0]["event"] == "step"
        has_room = len(self._events) <= _MOST_RECORDED or event["event"] == "exit"
        if has_room and not (repeats and last[0]["at"] == event["at"]):
            self._events.append(event | {"time": self.reader.trace.time})

    def _apply(self, event: TraceEvent) -> list[Reading]:
        self._record(event)
        if event["event"] == "error" and len(self._errors) < 5:
            self._errors.append(f"{event['where']}: {event['error']}")
        self._arrivals.apply(event)
        self._marker.apply(event)
        self._on_event(event)
        return self.reader.apply(event)

    def _write_events(self) -> None:
        files = [path for path in self.reader.trace.files if os.path.isfile(path)]
        head = {"first_byte": self._first_byte, "since": self._since, "files": files}
        head["whole"] = len(self._events) <= _MOST_RECORDED
        with open(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            file.writelines(json.dumps(line) + "\n" for line in [head, *self._events])


def _with_all_metrics(
    outcome: Outcome, reader: ScoreReader, job: Job, events: list[TraceEvent]
) -> Outcome:
    """Adds the constrained ones and the peak memory, and leaves out the tuned values."""
    tuned = {folded(name) for name in job.params}
    metrics = {name: x for name, x in outcome.metrics.items() if folded(name) not in tuned}
    exits = [(e["on_gpu"], e["memory"]) for e in events if e["event"] == "exit" and e.get("memory")]
    if exits:
        metrics[PEAK_MEMORY] = round(max(exits)[1] / 2**20)
    for name in job.constrained:
        if folded(name) == folded(job.metric or "") and outcome.score is not None:
            metrics[name] = outcome.score
        elif folded(name) not in map(folded, metrics):
            value = reader.last_value_of(name)
            metrics |= {} if value is None else {name: value}
    return replace(outcome, metrics=metrics)


def with_outcome(observed: Observed, outcome: Outcome) -> Observed:
    return replace(
        observed,
        series=outcome.series,
        line=outcome.line,
        evidence=outcome.evidence,
        model=outcome.model,
        saves=outcome.saves,
        other_series=outcome.other_series,
        data_set=SET_NAMES.get(-1 if outcome.data_set is None else outcome.data_set, ""),
        several_weights=outcome.several_weights,
        question=bool(outcome.question),
    )


def read_again(job: Job, recipe: Recipe, trial_dir: Path, log: Path) -> Outcome | None:
    """A completed trial's outcome under today's metric; None if it has no records."""
    if not (trial_dir / EVENTS).exists():
        return None
    head, *events = map(json.loads, (trial_dir / EVENTS).read_text().splitlines())
    if not head.get("whole", True):
        return None
    reader = _reader(job, recipe, trial_dir, head["since"])
    reader.exists = set(head["files"]).__contains__  # they have been moved since
    readings = []
    end: TraceEvent = {"event": "end", "at": log.stat().st_size}
    with log.open("rb") as file:
        file.seek(head["first_byte"])
        for event in [*events, end]:
            reader.trace.time = event.get("time", reader.trace.time)
            while data := file.read(min(event["at"] - file.tell(), 1 << 16)):
                readings += reader.feed("stdout", data)
            readings += reader.apply(event) if event["event"] not in ("end", "value") else []
    outcome = _with_all_metrics(reader.finish(), reader, job, events)
    readings += outcome.readings
    start = max((at for at, reading in enumerate(readings) if reading.restarts), default=0)
    return replace(outcome, readings=readings[start:])


def read_under_twin(job: Job, recipe: Recipe, folder: Path, log: Path) -> Outcome | None:
    """A test's command may call `val_acc` by the name `test_acc`, or `acc`."""
    if job.command != TEST or not job.metric:
        return None
    twins = [n for n in names_shown(folder, log) if without_set(n) == without_set(job.metric)]
    twins.sort(key=lambda name: set_of_name(name) != vocabulary.TEST)
    return read_again(replace(job, metric=twins[0]), recipe, folder, log) if twins else None


def names_shown(trial_dir: Path, log: Path) -> list[str]:
    """Of the numbers in a trial's trace and output."""
    if not (trial_dir / EVENTS).exists():
        return []
    events = map(json.loads, (trial_dir / EVENTS).read_text().splitlines())
    names = [name for event in events for name in event.get("scores", {})]
    lines = [_PLACE_IN_CODE.sub("", line) for line in screen(log.read_bytes()[-_END_BYTES:])]
    names += [name for line in lines for name in pairs_in(line)]
    return names + [name for line in lines for name in headings_in(line)]


def _reader(job: Job, recipe: Recipe, trial_dir: Path, since: float) -> ScoreReader:
    epochs = recipe.epochs(job.params)
    return ScoreReader(
        trial_dir, job.metric, job.mode, job.rule, recipe.ranks, job.series, since, epochs
    )
