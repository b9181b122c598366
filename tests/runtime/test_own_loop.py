"""The score is that of the weights in the saved file, however a PyTorch loop keeps them."""

from pathlib import Path

import pytest


def test_ways_to_keep_a_model_and_to_log_its_score(quick_imports, watch, subtests):
    watched, _ = watch("own_loop.py", "loss", "min")
    for scene, score, file in [
        ("copy", 0.25, "model.pt"),
        ("copy_no_eval", 0.25, "model.pt"),
        ("restored", 0.25, "model.safetensors"),
        ("forgotten", 0.4375, "best_model.pt"),
        ("buffer", 0.25, "a.pt"),
        ("unlabelled", 0.25, "model.pt"),
        ("tensorboard", 0.25, "model.pt"),
        ("mlflow", 0.25, "model.pt"),
        ("wandb", 0.25, "model.pt"),
    ]:
        with subtests.test(scene):
            readings, outcome, observed = watched.scene(scene)
            assert [reading.score for reading in readings[-4:]] == [0.5, 0.25, 0.375, 0.4375]
            assert (outcome.score, [Path(p).name for p in outcome.checkpoint]) == (score, [file])
            assert observed.optimizer["lr"] == {step: [pytest.approx(0.1)] for step in "124"}

    assert b"global hooks" not in watched.output
    for scene in ("trains_on", "compiled_average", "loss_too", "model_too"):
        _, outcome, observed = watched.scene(scene)
        assert outcome.score is None and observed.question and "--score last" in outcome.question
