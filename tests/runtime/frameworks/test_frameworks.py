"""Unedited scripts of each framework: trials stop early, and best_model/ has the logged score."""

import importlib
import json
import shutil
import sysconfig
import venv
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

import autoft

pytestmark = pytest.mark.usefixtures("quick_imports")
SCRIPTS = Path(__file__).with_name("scripts")


@pytest.fixture
def tune(project, monkeypatch):
    """Searches a good rate, which is the baseline, and two at which nothing is learnt."""
    shutil.copytree(SCRIPTS, project.path, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(SCRIPTS)
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    project.env |= {"KERAS_BACKEND": "torch", "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}

    def run(script, name, good, *words, warm=False):
        rates = {"name": name, "type": "choice", "values": [good, 1e-9, 1e-8]}
        project.write("params.yaml", json.dumps({"param_list": [rates]}))
        before = {path.name for path in project.path.iterdir()}
        start = [] if warm else ["--cold_start"]
        project.autoft("run", script, "--output_dir", "out", "--seed", "0", *start, *words)
        assert {path.name for path in project.path.iterdir()} - before <= {"out", "__pycache__"}
        baseline, *others = project.rows()
        assert (baseline["state"], baseline["reports"]) == ("finished", "12")
        assert "stopped" in {row["state"] for row in others} <= {"stopped", "finished"}
        return autoft.load(project.out)

    return run


def validation():
    return map(torch.tensor, importlib.import_module("points").make(97, 1))


def test_transformers(tune):
    from transformers import AutoModelForSequenceClassification

    words = ["--metric", "eval_loss", "--", "--num_train_epochs", "12"]
    result = tune("hf_trainer.py", "learning_rate", 5e-3, *words, warm=True)
    model = AutoModelForSequenceClassification.from_pretrained(result.best_model)
    batch = torch.utils.data.default_collate(importlib.import_module("hf_trainer").dataset(97, 1))
    assert model(**batch).loss.item() == pytest.approx(result.best_score, rel=1e-3)


def test_transformers_from_a_json_file(tune, project):
    project.write("run.json", json.dumps({"num_train_epochs": 2, "load_best_model_at_end": False}))
    project.write("params.yaml", "param_list: [{name: weight_decay, type: choice, values: [1e-5]}]")
    words = ["--config_file", "run.json", "--metric", "eval_accuracy", "--output_dir", "out"]
    project.autoft("run", "hf_trainer.py", *words, "--cold_start", "--", "run.json")
    used = torch.load(project.out / "best_model" / "training_args.bin", weights_only=False)
    assert (used.weight_decay, project.rows()[0]["reports"]) == (1e-5, "2")


def python_without(folder, *packages):
    """An environment with all of this one's packages but these."""
    venv.create(folder, symlinks=True)
    target = sysconfig.get_path("purelib", "venv", {"base": str(folder)})
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.startswith(packages):
            Path(target, entry.name).symlink_to(entry)
    return folder / "bin" / "python"


@pytest.mark.parametrize("rich", [True, False])
def test_lightning(tune, project, tmp_path, rich):
    """Without rich and tensorboard it draws tqdm's bars and logs to CSV; here, from a config."""
    words = ["--metric", "val_loss", "--", "--trainer.max_epochs=12"]
    if not rich:
        project.write(
            "fit.yaml",
            """
            trainer:
              callbacks:
              - class_path: ModelCheckpoint
                init_args: {monitor: val_loss, dirpath: checkpoints}
            """,
        )
        python = python_without(tmp_path / "plain", "rich", "tensorboard", "mpi4py")
        words = ["--python", python, *words, "--config", "fit.yaml"]
    result = tune("lightning_cli.py", "lr", 0.5, *words, warm=True)
    best = Path(result.best_model)
    assert any(best.rglob("events.out.*" if rich else "metrics.csv"))
    (checkpoint,) = best.rglob("*.ckpt")
    model = importlib.import_module("lightning_cli").Classifier.load_from_checkpoint(checkpoint)
    x, y = validation()
    assert F.cross_entropy(model(x), y).item() == pytest.approx(result.best_score, rel=1e-4)


def test_hydra(tune):
    result = tune("hydra_app.py", "optimizer.lr", 1.0, "--metric", "val/loss")
    model = torch.nn.Linear(8, 2)
    model.load_state_dict(torch.load(Path(result.best_model, "model.pt")))
    x, y = validation()
    assert F.cross_entropy(model(x), y).item() == pytest.approx(result.best_score, abs=1e-5)


def test_keras(tune):
    import keras

    words = ["--metric", "val_loss", "--saves", "best.keras"]
    result = tune("keras_fit.py", "learning_rate", 0.5, *words)
    model = keras.saving.load_model(Path(result.best_model, "best.keras"))
    loss, _ = model.evaluate(*validation(), verbose=0)
    assert loss == pytest.approx(result.best_score, abs=1e-4)
