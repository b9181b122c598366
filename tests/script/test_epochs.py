import pytest

from autoft.core.recipe import Recipe
from autoft.metrics.reader import ScoreReader


@pytest.mark.parametrize(
    ("args", "params", "epochs"),
    [
        (["--epochs", "10"], {}, 10),
        (["--num-train-epochs=2.5"], {}, 2.5),
        (["trainer.max_epochs=4"], {}, 4),
        (["--epochs", "10"], {"epochs": 3}, 3),
        (["--warmup_epochs", "2"], {}, None),
        (["--max_epochs", "-1"], {}, None),
    ],
)
def test_the_command_line_tells_the_epochs(args, params, epochs):
    assert Recipe(".", ["python", "train.py"], args=args).epochs(params) == epochs


@pytest.mark.parametrize(("label", "total"), [("epoch {}", 10), ("epoch {}/6", 6)])
def test_they_are_the_total_where_the_script_prints_none(tmp_path, label, total):
    reader = ScoreReader(tmp_path, "val_acc", "max", None, epochs=10)
    lines = [f"{label.format(n)}: val_acc 0.{n}\n".encode() for n in (1, 2, 3)]
    readings = [reading for line in lines for reading in reader.feed("stdout", line)]
    assert readings[-1].total == total
