"""Extra validations let a one-epoch training be stopped, and change nothing in it."""

import os
import subprocess
import sys
from pathlib import Path

import torch


def test_early_validations_leave_the_weights_and_the_callbacks_alone(watch, tmp_path):
    watched, folder = watch("one_epoch.py", "eval_loss", "min")
    script = Path(__file__).with_name("scenes") / "one_epoch.py"
    env = {**os.environ, "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    subprocess.run([sys.executable, script], cwd=tmp_path, env=env, check=True, capture_output=True)
    for scene in ("trainer", "lightning"):
        readings, outcome, _ = watched.scene(scene)
        assert [(r.progress, r.total) for r in readings] == [(p, 1) for p in (0.1, 0.25, 0.5, 1)]
        assert readings[0].score > readings[2].score and outcome.score == readings[-1].score
        ours, plain = (torch.load(place / f"{scene}.pt") for place in (folder, tmp_path))
        assert ours.keys() == plain.keys()
        assert all(torch.equal(ours[name], plain[name]) for name in ours)
