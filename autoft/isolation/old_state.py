"""Whether a trial went on from a state that an earlier run of the user's has left.

A suspicion is tested: the trial starts again without the files. If it then crashes, or begins as
late as before, they were its inputs, and it starts once more with them.
"""

import glob
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from autoft.core.errors import InputError
from autoft.core.job import Reading
from autoft.runtime.isolation.policy import is_inside
from autoft.storage.kinds import is_training_state, is_weights

_QUESTION = (
    "the script reads your {0}, which may hold its starting weights, "
    "or the state of an earlier run.\n"
    "If each trial is to start from it, add --starts_from {0}\n"
    "If not, move the file away, or start a new search with --saves {0}"
)


@dataclass
class Findings:
    """What the trials of one machine have shown, as patterns of paths."""

    old: set[str] = field(default_factory=set)
    inputs: set[str] = field(default_factory=set)


@dataclass
class Reads:
    """What one launch of the script did with the user's files."""

    cwd: str
    starts_from: Sequence[str]  # the paths that the user wants trials to read
    argv: Sequence[str]
    users_name: Callable[[str], str]
    rewritten: dict[str, str] = field(default_factory=dict)  # what was read, and saved for it
    loaded: list[str] = field(default_factory=list)  # weights, in their order
    optional: set[str] = field(default_factory=set)  # it first looked whether they exist
    saved: set[str] = field(default_factory=set)  # weights
    optimizer_from: str | None = None
    progress: list[float] = field(default_factory=list)  # at the first two validations
    scores: int = 0
    is_told_to_resume: bool = False

    def apply(self, event: Mapping[str, Any]) -> None:
        match event["event"]:
            case "rewritten" if not self._is_wanted(event["read"], event["written"]):
                self.rewritten[event["read"]] = event["written"]
            case "loaded" if self._is_wanted(event["path"]):
                self.is_told_to_resume = True
            case "loaded":
                self.loaded.append(event["path"])
                self.optional |= {event["path"]} if event["looked_for"] else set()
            case "optimizer_loaded" if self.loaded:
                self.optimizer_from = self.loaded[-1]
            case "write" | "copy" | "move" if _is_state(event["path"]):
                self.saved.add(self.users_name(event["path"]))

    def see(self, reading: Reading) -> None:
        self.scores += 1
        if len(self.progress) < 2 and reading.progress and reading.progress not in self.progress:
            self.progress.append(reading.progress)

    def suspects(self, completed: bool) -> set[str]:
        """Patterns of the files from which it may have gone on."""
        states = {read: new for read, new in self.rewritten.items() if _is_state(read)}
        if not self.went_on:
            # A run that had ended, or that has a better score, leaves nothing to save.
            return set(map(glob.escape, self.optional)) if completed and not self.saved else set()
        if states or (self.rewritten and not self.loaded):
            return {_pattern(*pair) for pair in (states or self.rewritten).items()}
        if self.is_told_to_resume:
            return set()
        # Starting weights are loaded first, and a state that replaces them after them.
        last = self.optimizer_from or next(reversed(self.loaded), None)
        return {glob.escape(last)} if last else set()

    def ask_if_unclear(self) -> None:
        may_be_late = len(self.progress) == 1 and self.progress[0] > 1
        for read, written in self.rewritten.items():
            if read == written and (_is_state(read) or may_be_late):
                raise InputError(_QUESTION.format(os.path.relpath(read, self.cwd)))

    @property
    def went_on(self) -> bool:
        """A fresh run has its first validation after one interval, or one and a little."""
        first, second = self.progress if len(self.progress) == 2 else (0, 1)
        return bool(self.optimizer_from) or first > 1.5 * abs(second - first)

    def _is_wanted(self, read: str, written: str = "") -> bool:
        """A checkpoint that the command line names, and that is not saved over, is an input."""
        named = [word.rpartition("=")[2] for word in self.argv if read != written]
        paths = {os.path.realpath(os.path.join(self.cwd, word)) for word in named if word}
        wanted = (os.path.realpath(os.path.join(self.cwd, path)) for path in self.starts_from)
        is_named = read in paths or (
            os.path.dirname(read) in paths and not is_inside(written, os.path.dirname(read))
        )
        return is_named or any(is_inside(read, path) for path in wanted)


class Inquiry:
    """Follows the launches of one trial."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._on_test: set[str] = set()
        self._first: Reads | None = None  # the one that raised the suspicion
        self._hidden: set[str] = set()
        self._starts_again = False

    def next_launch(self) -> set[str]:
        """The patterns that it must not see."""
        self._starts_again, self._hidden = False, self._findings.old | self._on_test
        return self._hidden

    def must_start_again(self, launch: Reads, status: int | None) -> bool:
        """`status` is None while it runs, and if it was stopped."""
        if not self._starts_again and (status is not None or len(launch.progress) == 2):
            self._starts_again = self._judge(launch, status)
        return self._starts_again

    def _judge(self, launch: Reads, status: int | None) -> bool:
        if self._first and _has_changed(self._first, launch):
            self._settle(self._findings.old)
        if new := launch.suspects(status == 0) - self._hidden - self._findings.inputs:
            self._on_test, self._first = self._on_test | new, self._first or launch
            return True
        if self._first:
            if status is None and not self._first.went_on:
                return False  # it may save those files yet
            self._settle(self._findings.inputs)
            return True
        if not status:
            launch.ask_if_unclear()
        return False

    def _settle(self, kind: set[str]) -> None:
        kind.update(self._on_test)
        self._on_test, self._first = set(), None


def _has_changed(before: Reads, now: Reads) -> bool:
    """Whether the script, without the files, has begun at its beginning."""
    began_earlier = bool(now.progress and before.progress) and now.progress[0] < before.progress[0]
    saves_them = not before.saved and not now.saved.isdisjoint(before.optional)
    return bool(now.scores) and (began_earlier or saves_them or bool(before.optimizer_from))


def _is_state(path: str) -> bool:
    return is_weights(PurePath(path)) or is_training_state(PurePath(path))


def _pattern(read: str, written: str) -> str:
    """After checkpoint-500/ was read and checkpoint-600/ written, all of checkpoint-[0-9]*."""
    parts = []
    for old, new in zip(read.split("/"), written.split("/"), strict=True):
        parts.append(glob.escape(old))
        if old != new:
            parts[-1] = re.sub(r"\d+", "[0-9]*", parts[-1])
            break
    return "/".join(parts)
