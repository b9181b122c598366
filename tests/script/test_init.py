"""`autoft init` drafts a file that runs as it is."""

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
    assert init("train.py", []) == 0
    file, seen = drafted(bench)
    initial = {"lr": 2e-5, "weight_decay": 0, "batch_size": 32, "dropout": 0.6}
    assert file.space.initial == initial == {name: seen[name] for name in initial}
    assert file.options == {"metric": "val_loss", "saves": ["net.pt"]}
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


def test_a_script_with_nothing_to_detect(bench):
    bench.write("train.py", "print(1)")
    with pytest.raises(InputError, match=r"cannot detect the options of train\.py"):
        init("train.py", [])
    assert not Path("params.yaml").exists()


@pytest.mark.parametrize(
    ("body", "saves"),
    [
        ("", ["none"]),
        ("if 0: ModelCheckpoint(path)", None),
        ("def save(to): torch.save(net, to / 'a.pt'); warn('cannot write a .pt')", None),
    ],
)
def test_only_a_script_that_cannot_write_is_said_to_save_nothing(bench, body, saves):
    bench.argparse(*OPTIONS, body=body)
    init("train.py", [])
    assert read_params("params.yaml").options.get("saves") == saves
