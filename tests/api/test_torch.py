import runpy
import sys

import pytest
import torch
from safetensors.torch import save_file
from support import ROOT

import autoft.torch

pytestmark = pytest.mark.usefixtures("quick_imports")
DEMO = ROOT / "examples" / "digits"


def tied():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
    model[1].weight = model[0].weight
    return model


@pytest.fixture(autouse=True)
def outside_a_search(monkeypatch, tmp_path):
    for name in ("AUTOFT_TRIAL_DIR", "AUTOFT_PARENT_MODEL", "RANK"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


def test_outside_a_search_only_a_fallback_is_written(tmp_path):
    assert autoft.torch.save(tied()) is None and not autoft.torch.load_parent(tied())
    assert not list(tmp_path.iterdir())
    assert autoft.torch.save(tied(), "own").samefile(tmp_path / "own/model.safetensors")


def test_a_child_starts_from_what_a_wrapped_parent_saved(monkeypatch, tmp_path):
    parent, child = tied(), tied()
    monkeypatch.setenv("AUTOFT_TRIAL_DIR", str(tmp_path / "0"))
    autoft.torch.save(torch.nn.DataParallel(parent), "shared", best=True)
    monkeypatch.setenv("AUTOFT_PARENT_MODEL", str(tmp_path / "0/model/best_model"))
    assert autoft.torch.load_parent(torch.compile(child, backend="eager"))
    torch.testing.assert_close(child.state_dict(), parent.state_dict(), rtol=0, atol=0)
    assert not (tmp_path / "shared").exists()


def test_a_save_that_breaks_off_leaves_the_earlier_model(monkeypatch):
    def half_written(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError("disk full")

    file = autoft.torch.save(tied(), "own")
    before = file.read_bytes()
    monkeypatch.setattr(autoft.torch, "save_file", half_written)
    with pytest.raises(OSError, match="disk full"):
        autoft.torch.save(tied(), "own")
    assert list(file.parent.iterdir()) == [file] and file.read_bytes() == before


def test_only_the_main_process_saves(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    assert autoft.torch.save(tied(), "own") is None


def test_two_lines_make_a_script_fit_for_population_based_search(project):
    project.whole_script(
        """
        import argparse, torch
        import autoft.torch
        parser = argparse.ArgumentParser()
        parser.add_argument("--x", type=float)
        parser.add_argument("--epochs", type=int, default=1)
        args = parser.parse_args()
        model = torch.nn.PReLU(init=0.0)
        autoft.torch.load_parent(model)
        model.weight.data += args.x
        autoft.report(reward=model.weight)
        autoft.torch.save(model)
        """,
    )
    project.run("--evaluator", "populationbased", "--popsize", 2, "--round", 2)
    result = autoft.load(project.out)
    for child in result.trials[2:]:
        assert child["score"] == pytest.approx(result.trials[child["parent"]]["score"] + child["x"])
    assert len(result.trials) == 4 and result.arrays()["weight"].tolist() == [result.best_score]


def test_the_demos_best_model_scores_the_same_when_loaded_again(project, monkeypatch, capsys):
    demo = runpy.run_path(str(DEMO / "finetune.py"))
    torch.manual_seed(0)
    save_file(demo["HalfResNet"]().state_dict(), project.path / "start.safetensors")
    files = DEMO / "finetune.py", "--param_file", DEMO / "params.yaml", "--output_dir", "out"
    chain = "--evaluator", "populationbased", "--popsize", 1, "--round", 2
    shown = project.autoft("run", *files, *chain, "pretrained", "start.safetensors").stdout
    result = autoft.load(project.out)
    assert [(t["state"], t["parent"]) for t in result.trials] == [
        ("finished", None),
        ("finished", 0),
    ]
    monkeypatch.setattr(sys, "argv", ["", "--epochs=0", f"--model_path={result.best_model}"])
    demo["main"]()
    assert capsys.readouterr().out == f"val_accuracy {result.best_score}\n"
    assert result.best_score > 0.5 and result.trials[0]["reports"] == 3
    assert "The score is proved to be the saved model" in shown
