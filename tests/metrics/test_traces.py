"""Recorded trials of real scripts get the score that their saved model gave when scored again."""

import json
from pathlib import Path

import pytest

from autoft.metrics import ScoreReader

TRACES = sorted(Path(__file__).with_name("traces").glob("*.jsonl"))


@pytest.mark.parametrize("file", TRACES, ids=lambda file: file.stem)
def test_a_recorded_trial(file, tmp_path):
    head, *events = map(json.loads, file.read_text().splitlines())
    reader = ScoreReader(tmp_path, head["metric"], head["mode"], None)
    reader.exists = set(head["files"]).__contains__
    for event in events:
        reader.trace.time = event.get("time", reader.trace.time)
        reader.feed("stdout", event.get("text", "").encode())
        reader.apply(event)
    outcome = reader.finish()
    assert (outcome.score, outcome.model) == (head["score"], head["evidence"])
