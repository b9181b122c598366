"""Whether a trial went on from a state that an earlier run of the user's has left."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from autoft.core.errors import InputError
from autoft.core.job import Reading
from autoft.runtime.isolation.policy import is_inside
from autoft.storage.kinds import is_training_state, is_weights


@dataclass
class OldState:
    """Watches one launch. `starts_from` has the paths that the user wants trials to read."""

    cwd: str
    starts_from: Sequence[str]
    argv: Sequence[str]
    _rewritten: dict[str, str] = field(default_factory=dict)  # what was read, and saved for it
    _before_optimizer: list[str] | None = None  # what was read before an optimizer's state loaded
    _progress: list[float] = field(default_factory=list)  # at the first two validations
    _trained: bool = False

    def apply(self, event: Mapping[str, Any]) -> None:
        if event["event"] == "rewritten" and not self._is_wanted(event["read"], event["written"]):
            self._rewritten[event["read"]] = event["written"]
        elif event["event"] == "optimizer_loaded":
            self._before_optimizer = [path for path in event["read"] if not self._is_wanted(path)]
        elif event["event"] == "step":
            self._trained = True

    def see(self, reading: Reading) -> None:
        if len(self._progress) < 2 and reading.progress and reading.progress not in self._progress:
            self._progress.append(reading.progress)

    def to_hide(self, completed: bool) -> list[str]:
        """Patterns of the files without which the trial must start again."""
        states = {read: new for read, new in self._rewritten.items() if _is_state(read)}
        if self._before_optimizer is not None and completed and not self._trained:
            states = {path: path for path in self._before_optimizer if _is_state(path)}  # had ended
        if self._before_optimizer is not None or self._began_late():
            return sorted({_pattern(*pair) for pair in (states or self._rewritten).items()})
        if completed or len(self._progress) == 2:
            may_be_late = len(self._progress) == 1 and self._progress[0] > 1
            for read, written in self._rewritten.items():
                if read == written and (read in states or may_be_late):
                    raise InputError(_QUESTION.format(os.path.relpath(read, self.cwd)))
        return []

    def _began_late(self) -> bool:
        """A fresh run has its first validation after one interval, or one and a little."""
        return len(self._progress) == 2 and self._progress[0] > 1.5 * abs(
            self._progress[1] - self._progress[0]
        )

    def _is_wanted(self, read: str, written: str = "") -> bool:
        """A checkpoint that the command line names, and that is not saved over, is an input."""
        named = [word.rpartition("=")[2] for word in self.argv if read != written]
        paths = {os.path.realpath(os.path.join(self.cwd, word)) for word in named if word}
        wanted = (os.path.realpath(os.path.join(self.cwd, path)) for path in self.starts_from)
        is_named = read in paths or (
            os.path.dirname(read) in paths and not is_inside(written, os.path.dirname(read))
        )
        return is_named or any(is_inside(read, path) for path in wanted)


_QUESTION = (
    "the script reads your {0} and then saves over it. That file may hold its starting weights, "
    "or the state of an earlier run.\n"
    "If each trial is to start from it, add --starts_from {0}\n"
    "If not, move the file away, or start a new search with --saves {0}"
)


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
