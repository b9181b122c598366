"""best_model/ loads by the user's own call in a fresh process, and scores what was reported."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import autoft

pytestmark = pytest.mark.usefixtures("quick_imports")
SCRIPTS = Path(__file__).with_name("scripts")


@pytest.mark.parametrize(
    ("script", "way", "evidence"),
    [
        ("trainer.py", "whole", "weights"),
        ("trainer.py", "sharded", "weights"),
        ("trainer.py", "adapter", "weights"),
        ("loop.py", "half", "weights"),
        ("loop.py", "bfloat16", "weights"),
        ("loop.py", "swapped", "weights"),
        ("loop.py", "second program", "weights"),
        ("pipeline.py", "", "order"),
    ],
)
def test_the_model_scores_the_same_again(project, script, way, evidence):
    shutil.copytree(SCRIPTS, project.path, dirs_exist_ok=True)
    project.env |= {"WAY": way, "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    project.write("params.yaml", "param_list: [{name: lr, type: choice, values: [0.03]}]")
    words = ["--output_dir=out", "--metric=eval_loss", "--cold_start", "--evaluator=fulltrail"]
    summary = project.autoft("run", script, *words).stdout
    again = [sys.executable, script, "--score", "out/best_model"]
    shown = subprocess.check_output(again, cwd=project.path, env=project.env, text=True)
    scores = [float(line.split()[1]) for line in shown.splitlines() if line.startswith("again")]
    assert scores and scores == pytest.approx(
        [autoft.load(project.out).best_score] * len(scores), rel=2e-3
    )
    assert ("is proved" in summary) == (evidence == "weights")
    assert f"by {evidence}" in project.autoft("explain", "out", "0").stdout
