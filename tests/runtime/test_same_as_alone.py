"""The oracle: a script trains under the runtime exactly as it does alone."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("quick_imports")
SCRIPT = Path(__file__).with_name("scenes") / "same_as_alone.py"
VALIDATED_EARLY = ["trainer", "sft", "dpo", "peft", "lightning"]
GIVEN_UP = ["iterator", "first_import", "file", "checkpoint"]


@pytest.mark.timeout(400)
def test_watching_changes_nothing(watch, tmp_path, monkeypatch):
    """One test, so that parallel workers do not each run the script twice."""
    for name in ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "OMP_NUM_THREADS"):
        monkeypatch.setenv(name, "1")
    env = {**os.environ, "KERAS_BACKEND": "torch"}
    with subprocess.Popen(
        [sys.executable, SCRIPT, "--scale=0.9"], cwd=tmp_path, env=env
    ) as process:
        watched, folder = watch(
            SCRIPT.name, "eval_loss", "min", params={"scale": 0.9}, random_state=1
        )
    assert process.returncode == 0
    ours, alone = (json.loads((place / "results.json").read_text()) for place in (folder, tmp_path))

    assert [name for name in alone if ours[name] != alone[name]] == []
    assert all(bool(alone[name]["graphs"]) == name.endswith("compiled") for name in alone)
    compiled = [f"{name} compiled" for name in VALIDATED_EARLY]
    for name in [*VALIDATED_EARLY, *compiled, "trainer with state"]:
        readings, outcome, _ = watched.scene(name)
        assert [reading.progress for reading in readings] == [0.1, 0.25, 0.5, 1], name
        assert readings[0].score != readings[2].score and outcome.score == readings[-1].score
    for name in GIVEN_UP:
        readings, _, _ = watched.scene(f"given up {name}")
        assert [reading.progress for reading in readings] == [1], name
    assert b"'eval_rewards/margins'" in b"".join(
        line for line in watched.output.splitlines() if b"'early': True" in line
    )
