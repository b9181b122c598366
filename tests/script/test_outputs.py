"""Each trial writes somewhere of its own, and its model is the one that it wrote."""

import os
from pathlib import Path

import pytest

from autoft.core.errors import InputError

LR = {"lr": 1}


@pytest.mark.parametrize(
    ("options", "paths"),
    [
        (["'--data_dir'", "'--save-dir'"], {"save_dir": "model"}),
        (["'--save', default='net.pt'"], {"save": "model/net.pt"}),
        (["'--model_dir', help='where to save the model'"], {"model_dir": "model"}),
        (["'--logs', help='for logs and checkpoints'"], {"logs": "model"}),
        (["'--checkpoint_dir', help='load from here'", "'--outdir'"], {"outdir": "model"}),
        (
            ["'--out_dir'", "'--ckpt_dir', default='c'", "'--log_dir', default='l'", "'--run_dir'"],
            {"out_dir": "model", "ckpt_dir": "model/ckpt_dir", "log_dir": "logs/log_dir"},
        ),
    ],
)
def test_the_output_flags(bench, options, paths):
    bench.argparse("'--lr'", *options)
    assert bench.detect(LR).outputs == paths


@pytest.mark.parametrize(
    "option",
    ["'--model_dir'", "'--save', action='store_true'", "'--output', type=int", "'--log_dir'"],
)
def test_a_script_with_no_folder_flag_gets_none(bench, option):
    bench.argparse("'--lr'", option, body="open('net.pt', 'w').write(args.lr)")
    recipe = bench.detect(LR)
    bench.run(recipe, LR)
    assert recipe.outputs == {} and bench.files(bench.collect(recipe)) == {"net.pt": "1"}


@pytest.mark.parametrize(
    ("file", "outputs"),
    [
        ("base/net.bin", {"out_dir": "model"}),
        ("elsewhere", {"checkpoint_dir": "model"}),
    ],
)
def test_a_checkpoint_dir_that_holds_the_model_to_start_from(bench, file, outputs):
    bench.write(file, "")
    bench.argparse("'--lr'", "'--out_dir'", "'--checkpoint_dir', default='base'")
    assert bench.detect(LR).outputs == outputs


def test_the_users_own_folder_gives_way_to_the_trials(bench):
    bench.argparse("'--lr'", "'-o', '--out-dir'")
    recipe = bench.detect(LR, "-o", "runs")
    assert bench.run(recipe, LR)["out_dir"] == str(bench.model)
    assert any("not to runs" in note for note in recipe.notes)


def test_a_flag_that_names_a_file(bench):
    bench.argparse("'--lr'", "'--save', default='net.pt'", body="open(args.save, 'w').close()")
    recipe = bench.detect(LR)
    bench.run(recipe, LR)
    assert bench.files(bench.collect(recipe)) == {"net.pt": ""}
    assert bench.call(recipe.retrain(LR, "out put/"))["save"] == "out put_retrained.pt"


def test_keras_gets_a_file_with_its_suffix(bench):
    bench.argparse("'--lr'", "'--out'", body="import keras; net.save(args.out)")
    assert bench.detect(LR).outputs == {"out": "model/model.keras"}


def test_which_folder_is_the_model(bench):
    bench.argparse("'--lr'", "'--out'")
    recipe = bench.detect(LR)
    bench.prepare(recipe, LR)
    assert not bench.model.exists()
    (bench.model / "best_model").mkdir(parents=True)
    assert bench.collect(recipe) is None
    (bench.model / "last.pt").touch()
    assert bench.collect(recipe) == bench.model
    (bench.model / "best_model" / "best.pt").touch()
    assert bench.collect(recipe) == bench.model / "best_model"


SAVER = """
    data = open("data/x.txt").read() + open("../shared/y.txt").read()
    for path in args.to:
        open(path, "w").write(data + args.lr)
    """


@pytest.mark.parametrize(
    ("saves", "written", "kept"),
    [
        (["net.pt"], ["net.pt"], ["net.pt"]),
        (["./runs/"], ["runs/a.pt", "runs/old.pt"], ["a.pt", "old.pt"]),
        (["data/net.pt"], ["data/net.pt"], ["net.pt"]),
        (["net*.pt"], ["net.pt", "net2.pt"], ["net.pt", "net2.pt"]),
        (["runs", "net.pt"], ["runs/a.pt", "net.pt"], ["runs/a.pt", "net.pt"]),
        (["../shared/net.pt"], ["../shared/net.pt"], ["net.pt"]),
    ],
)
def test_saves_names_the_model(bench, saves, written, kept):
    bench.argparse("'--lr'", "'--to', nargs='+'", body=SAVER)
    for name in ("data/x.txt", "../shared/y.txt", "net.pt", "runs/old.pt"):
        bench.write(name, Path(name).stem)
    before = bench.files(bench.folder.parent)
    recipe = bench.detect(LR, "--to", *written, saves=saves)
    for lr in (1, 2):
        bench.run(recipe, {"lr": lr})
        assert bench.files(bench.collect(recipe)) == dict.fromkeys(kept, f"xy{lr}")
        assert os.listdir(bench.trial_dir) == ["model"]
    after = bench.files(bench.folder.parent)
    assert {name: text for name, text in after.items() if "out put" not in name} == before


def test_saving_is_switched_on(bench):
    bench.argparse("'--lr'", "'--save-model', action='store_true'")
    assert bench.seen(LR, saves=["net.pt"])["save_model"] is True
    assert bench.seen(LR, saves=["none"])["save_model"] is False


def test_an_old_model_is_never_taken_for_a_trials(bench):
    bench.argparse("'--lr'")
    bench.write("net.pt", "old")
    bench.write("runs/net.pt", "old")
    recipe = bench.detect(LR, saves=["net.pt", "runs"])
    bench.run(recipe, LR)
    assert bench.collect(recipe) is None


def test_a_name_in_the_source_is_private_beside_a_folder_flag(bench):
    body = "class net:\n  def save(path): open(path, 'w').write(args.lr)\nnet.save('best.pt')"
    bench.argparse("'--lr'", "'--out'", body=body)
    recipe = bench.detect(LR)
    bench.run(recipe, LR)
    assert bench.files(bench.collect(recipe)) == {"best.pt": "1"}
    assert not Path("best.pt").exists()


@pytest.mark.parametrize("path", ["/tmp/x", ".", ".."])
def test_saves_must_be_a_relative_path(bench, path):
    bench.argparse("'--lr'")
    with pytest.raises(InputError, match="--saves takes a path"):
        bench.detect(LR, saves=[path])


@pytest.mark.parametrize(
    ("body", "tail"), [("", ""), ("if 0: torch.load(args.weights)", "/last.pt")]
)
def test_continuing_from_a_parent(bench, body, tail):
    bench.argparse("'--lr'", "'--out'", "'--num-epochs'", "'--weights'", body=body)
    for name in ("last.pt", "optimizer.pt", "notes.txt"):
        bench.write(f"out put/parent/{name}", "")
    recipe = bench.detect(LR, "--num-epochs", "5", "--weights=w", evaluator="populationbased")
    assert bench.run(recipe, LR)["num_epochs"] == "5"
    seen = bench.run(recipe, LR, parent_model="parent")
    assert (seen["num_epochs"], seen["weights"]) == ("1", f"{bench.out}/parent{tail}")


def test_never_through_a_flag_that_restores_the_optimizer(bench):
    body = "if 0: optimizer.load_state_dict(state)"
    bench.argparse("'--lr'", "'--out'", "'--epochs'", "'--resume'", body=body)
    with pytest.raises(InputError, match="needs a flag for starting weights"):
        bench.detect(LR, evaluator="populationbased")
    with pytest.raises(InputError, match="--resume restores the optimizer"):
        bench.detect(LR, evaluator="populationbased", weights_flag="resume")
    with pytest.raises(InputError, match="--resume restores the optimizer"):
        bench.detect(LR, "--resume", "last.pt")


def test_a_seed_replaces_the_users(bench):
    bench.argparse("'--lr'", "'--out'", "'--seed'", "'--data-seed'")
    recipe = bench.detect(LR, "--seed", "1")
    assert bench.run(recipe, LR)["seed"] == "1"
    assert bench.prepare(recipe, LR, seed=7).argv[2:] == [
        f"--out={bench.model}",
        "--lr=1",
        "--seed=7",
    ]
    seen = bench.run(bench.detect(LR, "--seed", "1", seed_flag="data_seed"), LR, seed=7)
    assert (seen["seed"], seen["data_seed"]) == ("1", "7")


@pytest.mark.parametrize(
    ("code", "metric"),
    [
        ("autoft.report(val_loss=x, progress=n)", "val_loss"),
        ("from autoft import report\nreport(f1=x)\nreport(f1=y)", "f1"),
        ("autoft.report(loss=x, acc=y)", None),
        ("autoft.report(**scores)", None),
        ("other.report(loss=x)", None),
    ],
)
def test_the_reported_name(bench, code, metric):
    bench.write("train.py", code)
    assert bench.detect(LR).metric == metric


@pytest.mark.parametrize(
    ("option", "path", "kept"),
    [
        ("'--save_dir', default='nets/'", "args.save_dir + 'a.pt'", "a.pt"),
        ("'--model_path', default='nets/a.pt'", "args.model_path", "a.pt"),
        ("'--out', default='net'", "args.out + '.pt'", "model.pt"),
        ("'--out_dir', required=True", "os.path.join(args.out_dir, 'a.pt')", "a.pt"),
    ],
)
def test_however_the_path_is_built_the_model_is_found(bench, option, path, kept):
    bench.write("nets/a.pt", "old")
    bench.argparse("'--lr'", option, body=f"open({path}, 'w').write('new')")
    recipe = bench.detect(LR)
    bench.run(recipe, LR)
    assert bench.files(bench.collect(recipe)) == {kept: "new"}


def test_a_file_that_saves_leaves_out_is_not_written_through_its_link(bench):
    body = (
        "def save(name='last.pt'): open(name, 'w').write('new'); os.link(name, 'best.pt')\nsave()"
    )
    bench.argparse("'--lr'", body=body)
    bench.write("last.pt", "mine")
    bench.run(bench.detect(LR, saves=["best.pt"]), LR)
    assert Path("last.pt").read_text() == "mine"


def test_a_folder_for_the_model_beside_one_that_the_script_clears(bench):
    body = """
        import shutil
        os.makedirs(args.checkpoint_dir + "/best_model")
        open(args.checkpoint_dir + "/best_model/w", "w").close()
        shutil.copytree(args.checkpoint_dir + "/best_model", args.saved_params_dir)
        shutil.rmtree(args.checkpoint_dir)
        """
    bench.argparse("'--lr'", "'--checkpoint_dir'", "'--saved_params_dir', default='p'", body=body)
    recipe = bench.detect(LR)
    bench.run(recipe, LR)
    assert bench.files(bench.collect(recipe)) == {"w": ""}
    bench.call(recipe.retrain(LR, "again"))
    assert bench.files("again_retrained") == {"w": ""}


def test_a_flag_that_reaches_the_saver_through_variables(bench):
    body = "folder = Path(args.model_dir)\nfile = folder / 'a.pt'\ntorch.save(net, file)"
    bench.argparse("'--lr'", "'--model_dir'", body=body)
    assert bench.detect(LR).outputs == {"model_dir": "model"}
    bench.argparse("'--lr'", "'--model_dir'", body="net = load(args.model_dir)\nsave(net)")
    assert bench.detect(LR).outputs == {}
