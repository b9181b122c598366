"""`autoft init` drafts a file that runs as it is."""

import sys
from pathlib import Path

import pytest

from autoft.cli.init import init
from autoft.core.errors import InputError
from autoft.core.options import Options
from autoft.script import detect_recipe
from autoft.storage.paramfile import read_params

OPTIONS = (
    "'--lr', type=float, default=2e-5",
    "'--batch-size', type=int, default=32",
    "'--weight-decay', type=float, default=0",
    "'--dropout', type=float, default=0.6",
    "'--momentum', type=float, default=-1",
    "'--seed', type=int, default=1",
    "'--num-workers', type=int, default=4",
)


def drafted(bench, *args):
    """The file, and what the script sees of its starting values."""
    file = read_params("params.yaml")
    recipe = detect_recipe(
        "train.py", list(args), {}, file.space, Options(**file.options), file.places
    )
    return file, bench.run(recipe, file.space.initial)


def test_the_usual_parameters_start_at_the_scripts_defaults(bench):
    bench.argparse(*OPTIONS, body="if 0: torch.save(net, 'net.pt'); autoft.report(val_loss=1)")
    assert init("train.py", [])["metric"] == "val_loss"
    file, seen = drafted(bench)
    initial = {"lr": 2e-5, "weight_decay": 0, "batch_size": 32, "dropout": 0.6}
    assert file.space.initial == initial == {name: seen[name] for name in initial}
    assert file.options["metric"] == "val_loss"
    rate = file.space.params[0]
    assert (rate.low, rate.high, rate.log) == (2e-6, 2e-4, True)


def test_what_the_command_fixes_is_left_out(bench):
    bench.argparse(*OPTIONS, "'--out'")
    init("train.py", ["--batch-size", "8"])
    file, seen = drafted(bench, "--batch-size", "8")
    assert "batch_size" not in file.space.names
    assert seen["batch_size"] == 8


def test_from_a_config_file(bench):
    bench.write("train.py", "import json, sys\nprint(json.dumps(open(sys.argv[1]).read()))")
    bench.write("c.yaml", "optim:\n  lr: 1e-3\nout_dir: runs\neval_strategy: epoch")
    init("train.py", ["c.yaml"], config_file="c.yaml")
    file, seen = drafted(bench, "c.yaml")
    assert file.space.initial == {"optim.lr": 1e-3}
    assert file.options["metric"] == "eval_loss"
    assert "lr: 0.001" in seen


def test_nothing_is_overwritten(bench):
    bench.argparse(*OPTIONS)
    bench.write("params.yaml", "mine")
    with pytest.raises(InputError, match="exists already"):
        init("train.py", [])
    assert Path("params.yaml").read_text() == "mine"


def test_a_script_with_nothing_to_tune(bench):
    bench.write("train.py", "print(1)")
    with pytest.raises(InputError, match=r"train\.py leaves none of the usual"):
        init("train.py", [])
    assert not Path("params.yaml").exists()


def test_a_rate_with_no_default_is_kept(bench):
    bench.argparse("'--lr', type=float", "'--epochs', type=int, default=4")
    init("train.py", [])
    file, seen = drafted(bench)
    assert file.space.initial == {"lr": 1e-3} and seen["lr"] == 1e-3
    assert "# - {name: epochs, type: choice, init_value: 4" in Path("params.yaml").read_text()


def test_values_in_the_code(bench):
    bench.write(
        "train.py",
        """
        import json, os
        from types import SimpleNamespace as LoraConfig
        LR = 3e-4
        WD = float(os.environ.get("WD", "0"))
        lora = LoraConfig(r=8, lora_alpha=16, lora_dropout=0.1)
        train, val = dict(batch_size=4), dict(batch_size=4)
        print(f"train loss {1}, val loss {2}")
        print(json.dumps([LR, WD, vars(lora), train, val]))
        """,
    )
    init("train.py", [])
    file, seen = drafted(bench)
    initial = {"LR": 3e-4, "lora_r": 8, "batch_size@all": 4, "WD": 0, "lora_alpha": 16}
    assert (file.space.initial, file.options["metric"]) == (initial, "val loss")
    assert seen == bench.call([sys.executable, "train.py"])
    assert file.space.decode([1] * 4)["lora_alpha"] == 32
    assert "# - {name: lora_dropout" in Path("params.yaml").read_text()


@pytest.mark.parametrize(
    ("call", "is_tuned"), [("LoraConfig(r=args.rank)", True), ("join(rank=args.rank)", False)]
)
def test_a_rank_is_tuned_only_where_it_is_loras(bench, call, is_tuned):
    bench.argparse(OPTIONS[0], "'--rank', type=int, default=4", body=f"if 0: {call}")
    init("train.py", [])
    assert ("rank" in read_params("params.yaml").space.names) == is_tuned


def test_a_file_of_settings_wins_over_the_value_that_it_replaces(bench):
    bench.write(
        "train.py",
        """
        import configparser, sys
        lr = 0.5
        file = configparser.ConfigParser(inline_comment_prefixes="#")
        file.read(sys.argv[1])
        lr = file.getfloat("train", "lr")
        print(lr)
        """,
    )
    settings = "[data]\nname = 1e\n[train]\n# lr = 3\nlr = 1e-3  # Adam's\n"
    bench.write("run.ini", settings)
    init("train.py", ["run.ini"])
    assert drafted(bench, "run.ini")[0].space.initial == {"lr": 1e-3}
    recipe = bench.detect({"train.lr": 2e-5}, "run.ini")
    assert bench.run(recipe, {"train.lr": 2e-5}) == 2e-5
    assert Path("run.ini").read_text() == settings


def test_a_metric_that_only_a_tables_header_names(bench):
    rows = r"print('Epoch\tAUC_train\tAUC_dev\n1\t0.7\t0.6\n2\t0.9\t0.7')"
    bench.argparse(OPTIONS[0], body=rows)
    init("train.py", [])
    assert read_params("params.yaml").options["metric"] == "AUC_dev"


def test_a_number_from_before_the_training_is_no_metric(bench):
    pytest.importorskip("torch")
    body = """
        import torch
        print("dice_weight: 0.5")
        weight = torch.ones(1, requires_grad=True)
        weight.sum().backward()
        torch.optim.SGD([weight], args.lr).step()
        """
    bench.argparse(OPTIONS[0], body=body)
    init("train.py", [])
    assert "metric" not in read_params("params.yaml").options


def test_a_config_file_that_the_script_opens_by_name(bench):
    bench.write("train.py", "print(open('c.json').read().replace('\\n', ''))")
    bench.write("c.json", '{"optim": {"lr": 0.5}}')
    init("train.py", [])
    file, seen = drafted(bench)
    assert (file.options, seen) == ({"config_file": "c.json"}, {"optim": {"lr": 0.5}})


def test_a_config_file_in_the_folder_that_an_option_names(bench):
    body = "import os; open(os.path.join(args.run_dir, 'c.json'))"
    bench.argparse("'--run_dir', default='base'", body=body)
    for folder in ("base", "wide"):
        bench.write(f"{folder}/c.json", '{"lr": 0.5}')
    init("train.py", ["--run_dir", "wide"])
    file, seen = drafted(bench, "--run_dir", "wide")
    assert (file.options["config_file"], seen["run_dir"]) == (str(Path("wide/c.json")), "wide")


def test_a_trial_that_crashes_is_not_passed_over(bench, capsys):
    bench.write("train.py", "lr = 0.1\nprint(lr)\nraise OSError('no data')")
    init("train.py", [])
    assert "no data), so the draft goes by the source" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("body", "metric"),
    [
        ("m.compile(metrics=['accuracy']); m.fit(validation_split=0.1)", "val_accuracy"),
        ("m.compile(metrics=['acc']); C(save_best_only=1); m.fit(validation_data=d)", "val_loss"),
        ("def f(p): return {'f1': 1}\nTrainer(eval_dataset=d, compute_metrics=f)", "eval_f1"),
        ("SFTTrainer(eval_dataset=d)", "eval_loss"),
        ("print(f'test acc {a}, val_loss {b}, val_acc {c}')", "val_acc"),
        ("print('train loss', a)", None),
        ("print('auc train: 0.9 valid: 0.8')", "valid auc"),
        ("print('/home/dice/net.py:140: UserWarning: slow')", None),
    ],
)
def test_the_metric(bench, body, metric):
    bench.write("train.py", f"lr = 0.1\nprint(lr)\n{body}")
    init("train.py", [])
    assert read_params("params.yaml").options.get("metric") == metric
