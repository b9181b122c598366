from dataclasses import dataclass

import pytest

from autoft.metrics import ScoreReader


@dataclass
class Seen:
    live: list  # the readings that came before the end
    readings: list
    score: float | None
    source: str
    problem: str
    question: str

    @property
    def scores(self):
        return [reading.score for reading in self.readings]

    @property
    def progress(self):
        return [reading.progress for reading in self.readings]

    @property
    def totals(self):
        return [reading.total for reading in self.readings]


@pytest.fixture
def read(tmp_path):
    """Gives a reader some output in chunks, with files already in the trial's folder."""

    def read(
        output, metric, *, mode="max", rule=None, files=None, chunk=1 << 16, stream="stdout", **more
    ):
        for name, content in (files or {}).items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        data = output.encode() if isinstance(output, str) else output
        reader = ScoreReader(tmp_path, metric, mode, rule, **more)
        live = []
        for at in range(0, len(data), chunk):
            live += reader.feed(stream, data[at : at + chunk])
        end = reader.finish()
        readings = live + end.readings
        start = max((at for at, reading in enumerate(readings) if reading.restarts), default=0)
        return Seen(live, readings[start:], end.score, end.source, end.problem, end.question)

    return read
