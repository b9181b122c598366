"""The order of a trial's steps, evaluations and file writes, from the runtime's events."""

import os
import re
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from autoft.metrics.events import Event

_MOST_FILES = 20_000  # past this, a script is writing a data set
_MOST_MOMENTS = 10_000


class Moment(NamedTuple):
    tick: int  # counts everything that happens
    steps: int  # counts the optimizer's steps, or runs of very fast ones
    weights: int | None  # the state that was put in evaluation mode since the last step
    time: float = 0.0  # when autoft heard of it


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


class Timeline:
    def __init__(self) -> None:
        self.observed = False  # whether any process of the trial ran the runtime
        self.steps = 0
        self.files: dict[str, Write] = {}  # what each path holds now
        self.writes: dict[str, list[Write]] = {}  # all that a path has held
        self.appends: dict[str, list[Moment]] = {}  # when a log was opened to add to it
        self.old_sizes: dict[str, int] = {}  # what a log held before the trial added to it
        self.first_seen: dict[int, Moment] = {}  # of each state of weights
        self.builds: dict[int, tuple[int, int]] = {}  # a state's shapes, and the object that had it
        self.deep_copies: dict[str, list[Moment]] = {}  # by the line that made them
        self.copies_in_loops: set[str] = set()  # those of these lines that stand in a loop
        self.exiting = False  # a Python process has begun to exit since the last step
        self.terminated = False  # the training got SIGTERM, and handled it
        self._families: dict[str, list[Write]] = {}
        self._first_read: dict[str, Moment] = {}
        self._tick = 0
        self._weights: int | None = None
        self._read: tuple[Write, Moment] | None = None
        self._in_buffer: list[int] | None = None  # the states that were saved to memory

    def now(self) -> Moment:
        self._tick += 1
        return Moment(self._tick, self.steps, self._weights, time.monotonic())

    def family(self, write: Write) -> list[Write]:
        """All saves to this path, and to those that differ from it only in numbers."""
        return self._families.setdefault(re.sub(r"\d+", "0", write.path), [])

    def apply(self, event: Event) -> None:
        self.observed = True
        match event["event"]:
            case "step":
                self.steps += 1
                self._weights = self._read = self._in_buffer = None
                self.exiting = False
            case "start" | "exit":
                self.exiting = event["event"] == "exit"
            case "terminated":
                self.terminated = True
            case "weights":
                self._note_weights(event["why"], event["number"])
                self.builds.setdefault(event["number"], (event["build"], event["model"]))
            case "write":
                self._note_write(event["path"], event["site"])
            case "saved":
                self._note_saved(event["path"], event["states"])
            case "append":
                self.old_sizes.setdefault(os.path.realpath(event["path"]), event["size"])
                self._remember(self.appends, event["path"])
            case "read":
                self._note_read(event["path"])
            case "copy" | "move":
                self._note_transfer(event["source"], event["path"], event["event"] == "move")
            case "deepcopy":
                self._remember(self.deep_copies, event["place"])
                if event["in_loop"]:
                    self.copies_in_loops.add(event["place"])

    def _note_weights(self, why: str, number: int | None) -> None:
        if number is not None:
            self.first_seen.setdefault(number, self.now())
        if why != "state_dict":  # that one is for saving, and says nothing of an evaluation
            self._weights = number

    def _note_write(self, path: str, site: int = 0) -> None:
        self.old_sizes[os.path.realpath(path)] = 0
        write = Write(path, self.now(), site=site, read_before=self._read)
        if self._in_buffer is not None and not path.endswith((".json", ".yaml", ".csv", ".txt")):
            write.by_library, write.states = True, self._in_buffer
        self._put(write)

    def _note_saved(self, path: str | None, states: list[int]) -> None:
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
            self._read = write, self._first_read.setdefault(write.path, self.now())

    def _note_transfer(self, source: str, target: str, moves: bool) -> None:
        originals = [self.files[source]] if source in self.files else self._under(source)
        if not originals:  # one of the user's files, which holds nothing that this trial trained
            self.files.pop(target, None)
        for original in originals:
            path = target + original.path[len(source) :]
            self._put(Write(path, self.now(), original.by_library, copy_of=original))
            if moves:
                del self.files[original.path]

    def _under(self, folder: str) -> list[Write]:
        return [write for path, write in self.files.items() if path.startswith(folder + os.sep)]

    def _put(self, write: Write) -> None:
        self.files[write.path] = write
        for earlier in (self.writes.setdefault(write.path, []), self.family(write)):
            earlier[_MOST_MOMENTS:] = []
            earlier.append(write)
        if len(self.writes) > _MOST_FILES:  # forget the oldest
            oldest = next(iter(self.writes))
            self.files.pop(oldest, None)
            del self.writes[oldest]

    def _remember(self, moments: dict[str, list[Moment]], key: str) -> None:
        if len(moments.setdefault(key, [])) < _MOST_MOMENTS:
            moments[key].append(self.now())
