"""Scores in what a script prints."""

import math
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoft.core.errors import InputError
from autoft.core.trial import NO_SCORE, NOT_FINITE
from autoft.metrics import ScoreReader, check_metric

OUTPUTS = Path(__file__).parent / "outputs"
NOISE = "step 7 of the download, loss of signal\n" * 1800  # past what is read line by line


@pytest.mark.parametrize("chunk", [1, 37, 1 << 16])
@pytest.mark.parametrize("noise", ["", NOISE], ids=["at once", "after much noise"])
@pytest.mark.parametrize(
    ("file", "metric", "scores", "total"),
    [
        ("hf_trainer.stdout", "eval_accuracy", [0.4124, 0.4124, 0.6082, 0.4124], None),
        ("hf_trainer.merged", "eval_accuracy", [0.4124, 0.4124, 0.6082, 0.4124], None),
        ("hf_trainer.merged", "eval_loss", [0.7301, 0.7038, 0.6911, 0.6942], None),
        ("lightning_tqdm.stdout", "val_acc", [0.691, 0.835, 0.866], None),
        ("hydra.stdout", "val/acc", [0.5979, 0.7320, 0.7938], 3),
        ("hydra.stdout", "val/loss", [0.6567, 0.5691, 0.4764], 3),
        ("keras_verbose1.stdout", "val_accuracy", [0.9072, 0.8866, 0.9175], 3),
        ("keras_verbose1.stdout", "accuracy | accuracy", [0.7031, 0.8750, 0.9375], 3),
        ("keras_verbose2.stdout", "val_loss", [0.3713, 0.2735, 0.2220], 3),
    ],
)
def test_recorded_trainings(tmp_path, file, metric, scores, total, chunk, noise):
    reader, data = ScoreReader(tmp_path, metric, "max", None), (OUTPUTS / file).read_bytes()
    readings = reader.feed("stdout", noise.encode())
    for at in range(0, len(data), chunk):
        readings += reader.feed("stdout", data[at : at + chunk])
    assert len(readings) >= len(scores) - 1
    end = reader.finish()
    expected = [(score, epoch, total) for epoch, score in enumerate(scores, 1)]
    assert [(r.score, r.progress, r.total) for r in readings + end.readings] == expected
    assert end.score == scores[-1]


@pytest.mark.parametrize(
    ("line", "metric", "score"),
    [
        ("acc=0.5", "acc", 0.5),
        ("The RMSE of prediction is: 0.465", "RMSE", 0.465),
        ("acc: -1.5e-3,", "acc", -1.5e-3),
        ("acc +.5.", "acc", 0.5),
        ("ACC = 1E2", "acc", 100),
        ('{"acc": 0.25, "best_acc": 0.75}', "acc", 0.25),
        ("{'acc': '0.25'}", "acc", 0.25),
        ("{'acc': np.float64(0.25)}", "acc", 0.25),
        ("acc: tensor(0.2500, device='cuda:0')", "acc", 0.25),
        ("acc: [0.25]", "acc", 0.25),
        ("epoch 0: {'accuracy': 0.86, 'f1': 0.9}", "f1", 0.9),
        ("Test set: Average loss: 0.0312, Accuracy: 9897/10000 (99%)", "Accuracy", 0.9897),
        ("Test set: Average loss: 0.0312, Accuracy: 9897/10000 (99%)", "loss", 0.0312),
        (" Accuracy: 71.2%, Avg loss: 0.79", "accuracy", 71.2),
        ("Accuracy (%): 71.2", "accuracy", 71.2),
        ("INFO: Validation Dice score: 0.58", "validation Dice", 0.58),
        ("F1 Score = 0.5", "f1", 0.5),
        ("Valid MRR at step 20: 0.5", "Valid MRR", 0.5),
        ("accuracy train: 0.9 test: 0.8", "test accuracy", 0.8),
        ("Loss: train 0.3, val 0.4 | Acc: train 90%, val 80%", "acc", 80),
        ("Test set: Average loss: 0.0312, Accuracy: (91%)", "Accuracy", 91),
        ("Accuracy of the network on the 10000 test images: 53 %", "accuracy", 53),
        ("accuracy on the validation set: 0.8, accuracy on the training set: 0.9", "accuracy", 0.8),
        ("===> Avg. PSNR: 22.5 dB", "Avg. PSNR", 22.5),
        ("Avg loss: 0.7\nloss: 2.3  [   64/60000]", "loss", 0.7),
        ("Test metrics:\n\tloss: 1\n\tacc: 0.7\nTrain metrics:\n\tacc: 0.9", "acc", 0.7),
        ("valid_loss_step=0.1, valid_loss_epoch=0.4", "valid_loss", 0.4),
        ("valid_loss_epoch=0.4, valid_loss=0.3", "valid_loss", 0.3),
        ("ppl 1,234.5", "ppl", 1234.5),
        ("\x1b[1mval_acc\x1b[0m: \x1b[32m0.5\x1b[0m", "val_acc", 0.5),
        ("\u2502   val_acc   \u2502   0.5   \u2502", "val_acc", 0.5),
        (" *   Acc@1 69.758 Acc@5 89.078", "Acc@1", 69.758),
        ("metrics/mAP50(B): 0.5", "metrics/mAP50(B)", 0.5),
        ("AP@[.5:.95] = 0.5", "AP@[.5:.95]", 0.5),
        ("step 250: train loss 1.96, val loss 2.07", "val loss", 2.07),
        ("step 250: train loss 1.96, val loss 2.07", "val_loss", 2.07),
        ("| end of epoch   1 | time: 30.1s | valid loss  5.54 |", "valid loss", 5.54),
        ("train accuracy 0.9 best_accuracy 0.8 accuracy 0.7 top5-accuracy 1", "accuracy", 0.7),
        ("balanced accuracy 0.6, accuracy 0.7", "accuracy", 0.7),
        ("train accuracy 0.9, validation accuracy 0.8", "accuracy", 0.8),
        ("train: loss 1 acc 0.9 | val: loss 2 acc 0.8 | test: loss 3 acc 0.7", "acc", 0.8),
        ('{"train": {"acc": 0.9}, "val": {"acc": 0.8}}', "val/acc", 0.8),
        ("val_acc 0.7 (best val_acc 0.9)", "val_acc", 0.7),
        (" 50%|##  | 5/10 [00:01<00:01, 4.1it/s]INFO val_acc 0.7", "val_acc", 0.7),
        ("so the acc is roughly 0.5 now", "acc is roughly ([0-9.]+)", 0.5),
        ("got 3/4 right", r"got (\S+) right", 0.75),
        ("\ufeff\u7cbe\u5ea6\uff1a0.5", "\u7cbe\u5ea6", 0.5),
    ],
)
@pytest.mark.parametrize("noise", ["", NOISE], ids=["at once", "after much noise"])
def test_ways_to_show_a_score(read, line, metric, score, noise):
    assert read(f"{noise}{line}\r\n", metric, stream="stderr").score == score


@pytest.mark.parametrize(
    "line",
    [
        "val_accuracy: 0.9",
        "train accuracy: 0.9",
        "train/accuracy 0.9",
        "accuracy_top5 0.9",
        "accuracy information follows",
        "saved epoch=2-accuracy=0.9.ckpt",
        "accuracy: [0.1, 0.2]",
        "accuracy 0:00:01",
        "Accuracy of plane : 57 %",
    ],
)
def test_what_is_not_the_metric(read, line):
    assert read(line, "accuracy").problem.startswith(NO_SCORE)


@pytest.mark.parametrize(
    ("output", "metric", "scores", "progress", "totals"),
    [
        ("acc 0.5\nacc 0.5\n", "acc", [0.5, 0.5], [None, None], [None, None]),
        ("epoch 0 acc 0.5\nepoch 1 acc 0.5\n", "acc", [0.5, 0.5], [1, 2], [None, None]),
        ("Epoch [1/2] acc 0.5\nEpoch [1/2] acc 0.5\n", "acc", [0.5], [1], [2]),
        ("Epoch 0/1\nacc 0.5\nEpoch 1/1\nacc 0.6\n", "acc", [0.5, 0.6], [1, 2], [1, 2]),
        ("Namespace(epoch=9, epochs=4)\nepoch 1 acc 0.5\n", "acc", [0.5], [1], [4]),
        (
            "epoch 1 step 5 acc 0.5\nepoch 1 step 10 acc 0.5\n",
            *("acc", [0.5, 0.5], [1, 1], [None, None]),
        ),
        (
            "Best! epoch 1 acc 0.5\nepoch 2 acc 0.4\nBest! epoch 3 acc 0.6\nepoch 4 acc 0.3\n"
            "Best epoch: 3, acc: 0.6\n",
            *("acc", [0.5, 0.4, 0.6, 0.3], [1, 2, 3, 4], [None] * 4),
        ),
        (
            "acc 0.5\nSaving the model, acc 0.5\nacc 0.4\n",
            "acc",
            [0.5, 0.4],
            [None] * 2,
            [None] * 2,
        ),
        (  # a head is trained, then the whole model
            "Epoch 1/2\nacc 0.1\nEpoch 2/2\nacc 0.2\nEpoch 1/3\nacc 0.3\n",
            *("acc", [0.1, 0.2, 0.3], [1, 2, 3], [2, 2, 5]),
        ),
        (
            "max_iters = 500\nstep 0: val loss 4.2\niter 0: loss 4\nstep 250: val loss 2\n",
            *("val loss", [2], [250], [500]),
        ),
        ("step 0 acc 0.5\nstep 1 acc 0.6\n", "acc", [0.5, 0.6], [1, 2], [None, None]),
        (
            "acc before training 0\nbefore training: acc 0.1\nacc 0.6\n",
            "acc",
            [0.6],
            [None],
            [None],
        ),
        (
            "{'eval_f1': 0.1, 'eval_runtime': 1.0, 'epoch': 0}\n"
            "{'eval_f1': 0.5, 'eval_runtime': 1.0, 'epoch': 1.0}\n",
            *("eval_f1", [0.5], [1], [None]),
        ),
        (
            "Train Epoch: 1 [0/600 (0%)]\tLoss: 2.3\n\nTest set: Average loss: 0.5\n"
            "Train Epoch: 2 [0/600 (0%)]\tLoss: 0.7\n\nTest set: Average loss: 0.4\n",
            *("loss", [0.5, 0.4], [1, 2], [None, None]),
        ),
        *(
            (
                "Epoch 0/2\ntrain Loss: 1 Acc: 0.9\nval Loss: 2 Acc: 0.8\n"
                "Epoch 1/2\ntrain Loss: 1 Acc: 0.95\nval Loss: 2 Acc: 0.7\nBest val Acc: 0.8\n",
                *(metric, [0.8, 0.7], [1, 2], [2, 2]),
            )
            for metric in ("Acc", "val Acc")
        ),
        (  # batches of training and of validation, then the summary
            "".join(
                f"Epoch: [{e}][ 1/50]\tAcc@1 9.00 ( 9.00)\nTest: [1/5]\tAcc@1 1.00 ( 1.00)\n"
                f" *   Acc@1 6{e}.000\n"
                for e in (0, 1)
            ),
            *("Acc@1", [60, 61], [1, 2], [None, None]),
        ),
        (  # one batch, then the mean so far
            "Test: [   0/1]  Acc@1:  90.0 ( 90.0)\nTest: [   1/1]  Acc@1:  10.0 ( 50.0)\n"
            "Test: [   0/1]  Acc@1:  90.0 ( 90.0)\nTest: [   1/1]  Acc@1:  30.0 ( 60.0)\n",
            *("Acc@1", [50, 60], [None, None], [None, None]),
        ),
        (
            "Test: [   0/0]  Acc@1:  90.0 ( 90.0)\nTest: [   0/0]  Acc@1:  30.0 ( 30.0)\n",
            *("Acc@1", [90, 30], [None, None], [None, None]),
        ),
        (  # the training's batches name no split
            "".join(
                f"Epoch: [{e}]  [ 0/7]  loss: 9.0 (9.0)\nTest:   [0/1]  loss: {e}.5 ({e}.5)\n"
                for e in (0, 1)
            ),
            *("loss", [0.5, 1.5], [1, 2], [None, None]),
        ),
        (
            "\repoch 1 acc 0.1\repoch 1 acc 0.2\repoch 2 acc 0.3\n",
            *("acc", [0.2, 0.3], [1, 2], [None, None]),
        ),
    ],
)
@pytest.mark.parametrize("chunk", [1, 1 << 16])
def test_one_validation_is_one_reading(read, output, metric, scores, progress, totals, chunk):
    seen = read(output, metric, chunk=chunk)
    assert (seen.scores, seen.progress, seen.totals) == (scores, progress, totals)
    assert seen.score == scores[-1]


def test_a_bar_repeats_its_value_through_epochs_without_validation(read):
    def epoch(number, old, new=None):
        bar = "\rEpoch {}:  50%|#| {}/2 [00:00<00:00, 9it/s{}]".format
        shown = f", val_acc={old}" if old else ""
        frames = bar(number, 0, shown) + bar(number, 2, shown)
        return frames + (
            f"\n\rValidation: | |\n{bar(number, 2, f', val_acc={new}')}" if new else ""
        )

    seen = read(epoch(0, 0) + epoch(1, 0, 0.5) + epoch(2, 0.5) + epoch(3, 0.5, 0.5), "val_acc")
    assert (seen.scores, seen.progress) == ([0.5, 0.5], [2, 4])


def test_a_line_after_a_wiped_inner_bar_is_no_bar(read):
    wiped = "\rEpoch 1/1\n\r" + " " * 80 + "\x1b[A"
    assert read(f"{wiped}val acc 0.7\n{wiped}val acc 0.5\n", "val acc", rule="best").score == 0.7


def test_an_equal_score_of_other_weights_is_another_validation(tmp_path):
    reader, readings = ScoreReader(tmp_path, "val_acc", "max", None), []
    for state in (1, 2):
        reader.apply({"event": "step"})
        reader.apply({"event": "weights", "why": "eval", "number": state, "build": 0, "model": 0})
        readings += reader.feed("stdout", b"Epoch 1/1\nval_acc 0.5\n")
    assert len(readings + reader.finish().readings) == 2


def test_one_stream_serves_where_both_show_the_score(tmp_path):
    reader = ScoreReader(tmp_path, "acc", "max", None)
    lines = [(stream, f"acc 0.{n}\n".encode()) for n in (1, 2) for stream in ("stderr", "stdout")]
    assert [r.score for line in lines for r in reader.feed(*line)] == [0.1, 0.2]


@pytest.mark.parametrize(
    ("rule", "mode", "files", "score"),
    [
        (None, "max", {}, 0.5),
        (None, "max", {"model/best_model/w": ""}, 0.7),
        ("last", "max", {"model/best_model/w": ""}, 0.5),
        ("best", "max", {}, 0.7),
        ("best", "min", {}, 0.3),
    ],
)
def test_the_rule_picks_among_the_values_of_a_trained_model(read, rule, mode, files, score):
    untrained = 0.9 if mode == "max" else 0.1
    values = [untrained, 0.3, "nan", 0.7, 0.5]
    output = "".join(f"step {10 * n}: x {value}\n" for n, value in enumerate(values))
    seen = read(output, "x", rule=rule, mode=mode, files=files)
    assert seen.score == score
    assert ("the last of" if score == 0.5 else "the best of") in seen.source


def test_an_untrained_score_alone_is_none(read):
    assert read("step 0: val loss 4.2\niter 90: loss 3\n", "val loss").problem.startswith(NO_SCORE)


@pytest.mark.parametrize("rule", ["last", "best"])
@pytest.mark.parametrize("last", ["nan", "NaN", "-inf", "Infinity", "1e999", "0/0", "tensor(nan)"])
def test_a_last_score_that_is_not_finite_fails(read, rule, last):
    seen = read(f"acc 0.9\nacc {last}\n", "acc", rule=rule)
    assert seen.score is None and seen.problem.startswith(NOT_FINITE)
    assert not math.isfinite(seen.scores[-1])


@pytest.mark.parametrize(
    ("output", "score"),
    [("1\n2\n-3e-2", -0.03), ("0.5\r\n \n\n", 0.5), ("\r10%\r\x1b[1m0.5\x1b[0m\n", 0.5)],
)
def test_the_last_line(read, output, score):
    seen = read(output, None, mode=None, chunk=3)
    assert (seen.readings, seen.score) == ([], score)


@pytest.mark.parametrize("output", ["", "0.5\ndone\n", "1_0\n", "0.5 0.6\n"])
def test_a_last_line_that_is_no_number(read, output):
    assert read(output, None).problem.startswith(NO_SCORE)


def test_the_last_line_is_not_sought_on_stderr(read):
    assert read("0.5\n", None, stream="stderr").score is None


def test_a_missing_score_lists_the_names_seen_nearest_first(read):
    files = {"model/summary.csv": "epoch,eval_top1\n0,0.5\n"}
    problem = read("lr=0.1 val_accuracy: 0.9\n", "val_acc", files=files).problem
    assert problem.startswith(f"{NO_SCORE}: 'val_acc' was not shown; names seen: 'val_accuracy', ")
    assert "'eval_top1'" in problem and "'lr'" in problem


@pytest.mark.parametrize("metric", ["acc ([0-9", r"acc \d+", " "])
def test_a_bad_metric_is_refused(metric):
    with pytest.raises(InputError, match="metric"):
        check_metric(metric)


def test_the_tail_is_what_a_terminal_would_show(tmp_path):
    reader = ScoreReader(tmp_path, None, None, None)
    reader.feed("stdout", b"old\n" * 50 + b"\r1%\r\x1b[32m99%\x1b[0m\x08\x07\n\xff" + b"x" * 9000)
    reader.feed("stderr", b"\n\x1b]0;title\x07CUDA out of memory")
    lines = reader.tail().split("\n")
    assert len(lines) == 20 and (lines[-3], lines[-1]) == ("99%", "CUDA out of memory")
    assert all(line.isprintable() and len(line) <= 400 for line in lines)


@pytest.mark.parametrize(
    "flood", [b"x" * 65536, bytes(range(256)) * 256, b"epoch 1 step 2 loss 0.5\n" * 2700]
)
def test_a_flood_costs_little_memory(tmp_path, flood):
    reader = ScoreReader(tmp_path, "val_acc", "max", None)
    for _ in range(5):
        reader.feed("stdout", flood)
    tracemalloc.start()
    for _ in range(800):
        reader.feed("stdout", flood)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    reader.feed("stdout", b"\nval_acc 0.5\n")
    assert peak < 2e6 and reader.finish().score == 0.5


@pytest.mark.parametrize(("rule", "score"), [("best", 0.9), ("last", 0.3)])
def test_a_flood_of_values_is_sampled(read, rule, score):
    seen = read("x 0.5\nx 0.9\n" + "x 0.1\n" * 10**6 + "x 0.3\n" + "bye\n" * 999, "x", rule=rule)
    assert seen.score == score and len(seen.readings) < 30_000


def test_a_rare_validation_is_found_in_a_flood_of_training_values(read):
    training = "iter 5: loss 3\n" * 10**5
    assert read(f"{training}val loss 2\n{training}val loss 1\n{training}", "val loss").scores == [
        2,
        1,
    ]


WORDS = ["acc", "epoch ", "step=", "1", "0", ".5", "e9999", "/", " ", ":", "\r", "\n", "nan", "%|"]
WORDS += ["[autoft.report] ", '{"scores": {"acc": 1}}', '{"final": [', "val ", "(", ")", "\x1b["]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS), max_size=40), st.integers(1, 9))
def test_any_output_gives_the_same_outcome_however_it_is_cut(words, chunk):
    data, outcomes = "".join(words).encode(), []
    for size in (chunk, 1 << 16):
        reader = ScoreReader(OUTPUTS / "none", "acc", "max", None)
        for at in range(0, len(data), size):
            reader.feed("stdout", data[at : at + size])
        outcomes.append(reader.finish())
    assert outcomes[0].score == outcomes[1].score
    assert outcomes[0].problem or math.isfinite(outcomes[0].score)


@pytest.mark.parametrize(
    ("shown", "ranks", "reports"),
    [
        ([1, 1, 2, 2, 2, 2, 3, 3], 2, [1, 2, 2, 3]),
        ([1, 2, 3, 3, 3], 2, [1, 2, 3, 3, 3]),  # only the first rank prints
        ([1, 1, 2], 1, [1, 1, 2]),
    ],
)
def test_a_line_that_every_rank_prints_is_one_report(read, shown, ranks, reports):
    assert read("".join(f"acc {x}\n" for x in shown), "acc", ranks=ranks).scores == reports


def test_a_line_that_counts_batches_yields_to_the_validation(read):
    output = "".join(
        f"epoch {n} | 5/ 9 batches | ppl 1\nepoch {n} | valid ppl {n}0\n" for n in "123"
    )
    assert read(output, "ppl").scores == [10, 20, 30]


def test_a_running_mean_counts_at_its_last_batch_and_not_before(tmp_path):
    reader = ScoreReader(tmp_path, "Acc@1", "max", None)
    whole = b"Test: [  0/6]  Acc@1: 0.0 ( 0.0)\nTest: [  6/6]  Acc@1: 0.0 (16.0)\n"
    assert [reading.score for reading in reader.feed("stdout", whole)] == [16.0]
    assert reader.feed("stdout", b"Test: [  0/6]  Acc@1: 68.75 (68.75)\n") == []
    assert reader.finish(stopped=True).readings == []


def test_the_code_in_a_warning_is_no_header(read):
    output = '  print("epoch",e,"val_loss",loss)\nepoch 1 val_loss 0.5\nepoch 2 val_loss 0.25\n'
    assert read(output, "val_loss", mode="min").scores == [0.5, 0.25]
