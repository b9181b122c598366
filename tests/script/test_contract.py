"""A script that follows the plain contract gets just that, whatever else its source suggests."""

import pytest

LR = {"lr": 1}
CONTRACT = ("'--lr'", "'--checkpoint_dir'")


@pytest.mark.parametrize(
    ("options", "body", "args"),
    [
        (CONTRACT, "if 0: torch.save(features, 'cache.pt')", []),
        (
            ["'--lr'", "'--checkpoint_dir', help='to resume from'"],
            "os.mkdir(args.checkpoint_dir)",
            [],
        ),
        ([*CONTRACT, "'--model_path', default='base', help='a saved model'"], "", []),
        ([*CONTRACT, "'--model_path', help='a saved model'"], "", ["--model_path=base"]),
        ([*CONTRACT, "'--output_file'"], "", ["--output_file=all.jsonl"]),
    ],
)
def test_the_command_and_the_working_folder(bench, options, body, args):
    bench.argparse(*options, body=body)
    launch = bench.prepare(bench.detect(LR, *args), LR)
    assert launch.argv[2:] == [*args, f"--checkpoint_dir={bench.model}", "--lr=1"]
    assert not bench.model.exists()


def test_reading_the_trials_variables_takes_no_flag_away(bench):
    bench.write("train.py", "import os, sys\nprint(sys.argv, os.environ['AUTOFT_TRIAL_DIR'])")
    assert bench.detect(LR).outputs == {"checkpoint_dir": "model"}


def test_the_parent_is_a_folder_whatever_its_loader_is_called(bench):
    bench.argparse(*CONTRACT, "'--epochs'", "'--model_path'", body="if 0: load(args.model_path)")
    bench.write("out put/parent/net.pt", "")
    seen = bench.run(bench.detect(LR, evaluator="populationbased"), LR, parent_model="parent")
    assert seen["model_path"] == str(bench.out / "parent")


def test_whatever_is_in_the_folder_is_the_model(bench):
    bench.argparse(*CONTRACT, body="if 0: import lightning")
    recipe = bench.detect(LR)
    bench.prepare(recipe, LR)
    bench.write(bench.model / "scores.csv", "")
    bench.write(bench.model / "train.log", "")
    assert bench.collect(recipe) == bench.model
    bench.write(bench.model / "best_model" / "weights.csv", "")
    assert bench.collect(recipe) == bench.model / "best_model"
