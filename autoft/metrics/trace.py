"""The order of a trial's steps, evaluations and file writes, from the runtime's events."""

import os
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from autoft.metrics.events import TraceEvent

_MOST_MOMENTS = 10_000
# More numbered files of one type, with no step or value between them, are predictions or data.
_MOST_IN_A_ROW = 50
_MAY_BE_OUTPUT = re.compile(r"(?!.*(model|best|checkpoint)).*\d.*")


class Moment(NamedTuple):
    tick: int  # counts everything that happens
    steps: int  # counts the optimizer's steps, or runs of very fast ones
    weights: int | None  # the state that was put in evaluation mode since the last step
    time: float = 0.0  # when autoft heard of it
    epoch: float | None = None  # the last that the output had named


@dataclass(eq=False)
class Write:
    path: str
    moment: Moment
    by_library: bool = False  # a library for models wrote it
    states: list[int] = field(default_factory=list)  # the states of weights that it holds
    site: int = 0  # the place in the script that wrote it
    copy_of: "Write | None" = None
    # The latest of the trial's own files that was read back, and when that path first was.
    read_before: "tuple[Write, Moment] | None" = None

    @property
    def source(self) -> "Write":
        return self.copy_of.source if self.copy_of else self


class Trace:
    def __init__(self) -> None:
        self.observed = False  # whether any process of the trial ran the runtime
        self.steps = 0
        self.time = 0.0
        self.epoch: float | None = None
        self.files: dict[str, Write] = {}  # what each path holds now
        self.opened: dict[str, list[Moment]] = {}  # when each was opened to write or to append
        self.old_lines: dict[str, int] = {}  # what a log held before the trial added to it
        self.saved_states: set[int] = set()
        self.called_states: set[int] = set()  # a model ran in evaluation mode with these
        self.first_seen: dict[int, Moment] = {}  # of each state of weights
        self.builds: dict[int, tuple[int, int]] = {}  # a state's shapes, and the object that had it
        self.deep_copies: dict[str, list[Moment]] = {}  # by the line that made them
        self.copies_in_loops: set[str] = set()  # those of these lines that stand in a loop
        self.stale_read: tuple[str, Moment] | None = None  # the user's model, and not the trial's
        self.exiting = False  # a Python process has begun to exit since the last step
        self.terminated = False  # the training got SIGTERM, and handled it
        self._alike: dict[str, list[Write]] = {}
        self._carried_on: set[str] = set()  # tables that were read, and are saved with more rows
        self._outputs: set[str] = set()  # a folder and a suffix each
        self._in_a_row: dict[str, set[str]] = {}
        self._first_read: dict[str, Moment] = {}
        self._tick = 0
        self._weights: int | None = None
        self._read: tuple[Write, Moment] | None = None
        self._in_buffer: list[int] | None = None  # the states that were saved to memory

    def now(self) -> Moment:
        """For a value that is shown."""
        self._in_a_row = {}
        return self._now()

    def saves_like(self, write: Write) -> list[Write]:
        """All saves to this path, and to those that differ from it only in numbers."""
        return self._alike.setdefault(_without_numbers(write.path), [])

    def apply(self, event: TraceEvent) -> None:
        self.observed = True
        match event["event"]:
            case "step":
                self.steps += 1
                self._weights = self._read = self._in_buffer = self.stale_read = None
                self.exiting, self._in_a_row = False, {}
            case "start" | "exit":
                self.exiting = event["event"] == "exit"
            case "terminated":
                self.terminated = True
            case "weights":
                self.first_seen.setdefault(event["number"], self._now())
                self.builds.setdefault(event["number"], (event["build"], event["model"]))
                if event["why"] != "state_dict":  # that is for saving, and no evaluation
                    self._weights = event["number"]
                if event["why"] == "call" and event["number"] is not None:
                    self.called_states.add(event["number"])
            case "write":
                self._note_write(event["path"], event["site"])
            case "saved":
                self._note_saved(event["path"], event["states"])
            case "append":
                self.old_lines.setdefault(event["path"], event.get("lines", 0))
                _remember(self.opened, event["path"], self._now())
            case "rewritten" if event["lines"]:
                self.old_lines[event["place"]] = event["lines"]
                self._carried_on.add(event["place"])
            case "read":
                self._note_read(event["path"])
            case "read_model":
                self.stale_read = (event["users"], self._now()) if event["users"] else None
            case "copy" | "move":
                self._note_transfer(event["source"], event["path"], event["event"] == "move")
            case "deepcopy":
                _remember(self.deep_copies, event["place"], self._now())
                if event["in_loop"]:
                    self.copies_in_loops.add(event["place"])

    def _now(self) -> Moment:
        self._tick += 1
        return Moment(self._tick, self.steps, self._weights, self.time, self.epoch)

    def _note_write(self, path: str, site: int = 0) -> None:
        if path not in self._carried_on:
            self.old_lines[path] = 0
        write = Write(path, self._now(), site=site, read_before=self._read)
        if self._in_buffer is not None and not path.endswith((".json", ".yaml", ".csv", ".txt")):
            write.by_library, write.states = True, self._in_buffer
        self._put(write)

    def _note_saved(self, path: str | None, states: list[int]) -> None:
        self.saved_states.update(states)
        self._in_buffer = states if path is None else None
        if path is not None:
            if path not in self.files:
                self._note_write(path)
            if write := self.files.get(path):
                write.by_library, write.states = True, states

    def _note_read(self, path: str) -> None:
        """`path` may be a checkpoint's folder."""
        write = self.files.get(path) or next((w for w in self._under(path) if w.by_library), None)
        if write:
            self._read = write, self._first_read.setdefault(write.path, self._now())

    def _note_transfer(self, source: str, target: str, moves: bool) -> None:
        originals = [self.files[source]] if source in self.files else self._under(source)
        if not originals:  # one of the user's files, which holds nothing that this trial trained
            self.files.pop(target, None)
        for one in originals:
            path = target + one.path[len(source) :]
            self._put(Write(path, self._now(), one.by_library, one.states, copy_of=one))
            if moves:
                self.files.pop(one.path, None)

    def _under(self, folder: str) -> list[Write]:
        return [write for path, write in self.files.items() if path.startswith(folder + os.sep)]

    def _put(self, write: Write) -> None:
        folder, name = os.path.split(write.path)
        kind = folder + os.path.splitext(name)[1] if _MAY_BE_OUTPUT.fullmatch(name) else ""
        if kind and kind not in self._outputs:
            (in_a_row := self._in_a_row.setdefault(kind, set())).add(write.path)
            if len(in_a_row) > _MOST_IN_A_ROW:
                self._outputs.add(kind)
                for path in in_a_row:
                    self.files.pop(path, None)
        if kind not in self._outputs:
            self.files[write.path] = write
            self.saves_like(write)[_MOST_MOMENTS:] = [write]
            _remember(self.opened, write.path, write.moment)


def _remember(moments: dict[str, list[Moment]], key: str, moment: Moment) -> None:
    moments.setdefault(key, [])[_MOST_MOMENTS:] = [moment]


def _without_numbers(path: str) -> str:
    return re.sub(r"\d+", "0", path)
