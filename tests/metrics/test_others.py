import pytest

from autoft.metrics import ScoreReader


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("loading shard 24", {}),
        ("loading shard 24/50", {}),
        ("worker 3 has read 1,200 images", {}),
        ("Removed checkpoint 2.", {}),
        ("tokens: 24", {"tokens": 24}),
        ("latency 2.5", {"latency": 2.5}),
        ("recall 1", {"recall": 1}),
    ],
)
def test_prose_beside_a_score_holds_no_metric(tmp_path, line, expected):
    reader = ScoreReader(tmp_path, "val_acc", "max", None)
    reader.feed("stdout", f"{line}\nepoch 1 val_acc 0.5 size 7\n".encode())
    assert reader.finish().metrics == {"size": 7, **expected}
