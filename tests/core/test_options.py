import pytest

from autoft.core.direction import mode_for
from autoft.core.errors import InputError
from autoft.core.options import Options, convert_options


@pytest.mark.parametrize(
    ("given", "limits"),
    [
        ({}, (None, 20, None)),
        ({"popsize": 3}, (30, None, None)),
        ({"round": "2", "budget": 4}, (10, 4, None)),
        ({"tuning-strategy": "PSHE2"}, (50, None, None)),
        ({"evaluator": "ModelBased"}, (50, None, None)),
        ({"tuning_strategy": "hazero", "budget": "90m"}, (None, None, 5400)),
        ({"budget": "1h 30min"}, (None, None, 5400)),
        ({"budget": "0.5H"}, (None, None, 1800)),
    ],
)
def test_which_limits_apply(given, limits):
    options = Options(**convert_options(given, repr))
    assert (options.trial_cap, options.trainings, options.wall_seconds) == limits


@pytest.mark.parametrize(
    "given",
    [
        *({"budget": value} for value in (0, "-1", "soon", "0.5", "nan", "0m")),
        *({"gpu": value} for value in ("0,0", "a", "", "0,,1")),
        {"popsize": 2.5},
        {"max_to_keep": 0},
        {"timeout": "inf"},
        {"timeout": "9" * 400 + "d"},
        {"output_dir": "runs\0"},
    ],
)
def test_bad_values_name_their_option(given):
    with pytest.raises(InputError, match=next(iter(given))):
        convert_options(given, repr)


def test_the_direction_follows_from_whole_words():
    high = "val/acc", "eval_F1", "Acc@1", "valAccuracy", "mAP50", "top1", "eval_exact_match"
    assert set(map(mode_for, high)) == {"max"}
    assert {mode_for(n) for n in ("val loss", "eval_wer", "top1_error", "RMSE")} == {"min"}
    for name in ("power", "glossary", "score", "accuracy_loss"):
        with pytest.raises(InputError, match="--mode"):
            mode_for(name)
