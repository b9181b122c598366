"""Which validation a saved file belongs to, from the runtime's events among the lines."""

import pytest

from autoft.metrics import ScoreReader

SCORES = [0.51, 0.92, 0.73, 0.84]


def outcome(script, folder, metric="acc"):
    """`script` has a line for each line of output, and a tuple for each event."""
    reader = ScoreReader(folder, metric, "max", None)
    reader.exists = lambda _: True
    for item in script:
        match item:
            case str():
                reader.feed("stdout", f"{item}\n".encode())
            case ("eval", state):  # a state from 10 on is that of a second model
                event = dict(why="eval", number=state, build=1, model=state // 10)
                reader.apply({"event": "weights", **event})
            case ("save", name, state):
                event = dict(why="state_dict", number=state, build=1, model=state // 10)
                reader.apply({"event": "weights", **event})
                reader.apply({"event": "saved", "path": f"/p/{name}", "states": [state]})
            case ("write", name):
                reader.apply({"event": "write", "path": f"/p/{name}", "site": 0})
            case ("step",) | ("deepcopy",):
                reader.apply({"event": item[0], "place": "train.py:9", "in_loop": True})
            case dict():
                reader.apply({"event": "metrics", **item})
    return reader.finish()


def epochs(*more, steps=True, name="val acc"):
    """Each of `more` gives what happens after an epoch's line."""
    script = []
    for epoch, score in enumerate(SCORES, 1):
        script += [("step",), ("eval", epoch)] * steps + [f"epoch {epoch} {name} {score}"]
        script += [extra(epoch) for extra in more]
    return script


@pytest.mark.parametrize(
    ("script", "score", "file"),
    [
        ([*epochs(lambda e: e < 3 and ("write", "val.npy")), ("save", "m.pt", 4)], 0.84, "m.pt"),
        ([("write", "encoder.pkl"), *epochs(steps=False), ("write", "m.json")], 0.84, "m.json"),
        (
            [*epochs(lambda e: e < 4 and ("deepcopy",), steps=False), ("write", "m.pkl")],
            0.73,
            "m.pkl",
        ),
        ([*epochs(), ("eval", 20), "SWA val acc 0.95", ("save", "m.pt", 20)], 0.95, "m.pt"),
        ([("step",), ("save", "m.pt", 1), ("step",), "Best val acc: 0.92"], 0.92, "m.pt"),
        ([("write", "m.pkl"), ("write", "m.pkl"), *epochs(steps=False)], 0.92, "m.pkl"),
        (
            [
                ("step",),
                "epoch 1 acc 0.84",
                ("step",),
                "epoch 2 acc 0.99",
                ("eval", 2),
                "Test acc 0.84",
                ("save", "m.pt", 2),
            ],
            0.84,
            "m.pt",
        ),
    ],
    ids=["side file", "set-up file", "in memory", "swa", "only best", "history", "test once"],
)
def test_the_score_is_the_saved_models(tmp_path, script, score, file):
    found = outcome(script, tmp_path)
    assert (found.score, found.checkpoint) == (score, [f"/p/{file}"])


def test_a_script_that_validates_its_start_and_then_saves_first(tmp_path):
    script = ["epoch 0 val acc 0.1"]
    for epoch, score in enumerate(SCORES, 1):
        script += [("write", f"ck{epoch}.pt"), f"epoch {epoch} val acc {score}"]
    found = outcome(script, tmp_path)
    assert (found.score, found.checkpoint, found.model) == (0.92, ["/p/ck2.pt"], "order")


def test_a_validation_at_step_0_that_follows_a_step_is_of_a_trained_model(tmp_path):
    script = [("step",), ("eval", 1), "Iter: 0, val acc 0.4", ("save", "m.pt", 1), ("step",)]
    assert outcome(script, tmp_path).score == 0.4


def test_averaged_weights_that_were_never_validated_have_no_score(tmp_path):
    found = outcome(epochs(lambda epoch: ("save", "m.pt", 10 + epoch)), tmp_path)
    assert found.score is None and "averaged" in found.question


def test_a_frameworks_folds_score_by_the_printed_mean(tmp_path):
    script = []
    for fold, best in enumerate([0.9, 0.6]):
        for epoch, score in enumerate([0.5, best], 1):
            logged = dict(source="Keras", scores={"val_acc": score}, progress=epoch, total=2)
            script += [("step",), logged, ("write", f"fold{fold}.keras")]
    assert outcome([*script, "Mean val_acc: 0.750"], tmp_path, "val_acc").score == 0.75
