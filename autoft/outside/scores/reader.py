"""One trial's scores."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from autoft.outside.scores.terminal import LONGEST, Lines, plain, screen
from autoft.values.direction import mode_for
from autoft.values.errors import InputError
from autoft.values.job import Reading
from autoft.values.trial import NO_SCORE, NOT_FINITE

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)"


@dataclass(frozen=True)
class Outcome:
    readings: list[Reading]
    score: float | None
    source: str
    problem: str


def check_metric(metric: str) -> None:
    if not metric.strip():
        raise InputError("the metric's name is empty")


class ScoreReader:
    def __init__(
        self, trial_dir: Path, metric: str | None, mode: str | None, rule: str | None
    ) -> None:
        self.folder, self.metric, self.mode, self.rule = trial_dir, metric, mode, rule
        self.watches_files = False
        self._lines = {"stdout": Lines(), "stderr": Lines()}
        self._end = self._stdout = b""
        self._seen: list[Reading] = []

    def feed(self, stream: Literal["stdout", "stderr"], data: bytes) -> list[Reading]:
        self._end = (self._end + data)[-LONGEST:]
        if stream == "stdout":
            self._stdout = (self._stdout + data)[-LONGEST:]
        new = []
        for line in plain(self._lines[stream].whole(data)).splitlines():
            if "[autoft.report] " in line:
                message = json.loads(line.partition("[autoft.report] ")[2])
                scores = message.get("scores") or {"": message["final"]}
                name = self.metric if self.metric in scores else next(iter(scores))
                named = None
                if self.mode is None:
                    self.mode = "max" if "final" in message else mode_for(name)
                    named = (name or None, self.mode)
                at = message.get("progress"), message.get("total")
                new.append(Reading(scores[name], *at, "autoft.report", named))
            elif self.metric and (
                found := re.search(rf"\b{re.escape(self.metric)}[\"':= ]+({_NUMBER})", line)
            ):
                new.append(Reading(float(found[1]), source=stream))
        self._seen += new
        return new

    def poll(self) -> list[Reading]:
        return []

    def finish(self) -> Outcome:
        new = self.feed("stdout", b"\n") + self.feed("stderr", b"\n")
        scores = [reading.score for reading in self._seen]
        last = "".join(screen(self._stdout)[-1:]).strip()
        if not scores and not self.metric and re.fullmatch(_NUMBER, last):
            scores = [float(last)]
        if not scores:
            return Outcome(new, None, "", NO_SCORE)
        if not math.isfinite(scores[-1]):
            return Outcome(new, None, "", NOT_FINITE)
        return Outcome(new, scores[-1], "the last value in the output", "")

    def tail(self) -> str:
        return "\n".join(line[:500] for line in screen(self._end)[-20:])
