"""Several series under one name: the validation's is chosen on evidence, or the user is asked."""

import re
import shlex

import pytest

from autoft.core.direction import mode_for
from autoft.core.errors import InputError

VALID, TRAIN = [0.61, 0.72, 0.68], [0.91, 0.95, 0.99]


def epochs(template):
    rows = enumerate(zip(VALID, TRAIN, strict=True), 1)
    return "".join(template.format(e=e, v=v, t=t) + "\n" for e, (v, t) in rows)


@pytest.mark.parametrize("chunk", [7, 1 << 16])
@pytest.mark.parametrize(
    ("output", "metric"),
    [
        (epochs("epoch {e} | acc {t}\nepoch {e} | valid on 'valid' subset | acc {v}"), "acc"),
        (epochs("epoch {e} acc {t} val acc {v}"), "acc"),
        (epochs("epoch {e} acc {t}\nhold-out acc {v}"), "acc"),
        (epochs("[{e}]\ttrain_set's auc: {t}\tvalid_1's auc: {v}"), "auc"),
        (epochs("\u8bad\u7ec3\u96c6 acc: {t} \u9a8c\u8bc1\u96c6acc: {v}"), "acc"),
        (epochs("\u7b2c{e}\u8f6e\uff0c\u51c6\u786e\u7387\u4e3a{v}"), "\u51c6\u786e\u7387\u4e3a"),
        (epochs("Training...\nacc {t}\nValidating...\nacc {v}"), "acc"),
        (epochs("== Train ==\nEpoch {e} acc {t}\n== Test ==\nEpoch {e} acc {v}"), "acc"),
        ("Start training\n" + epochs("acc {v}") + "Evaluating on the test set\nacc 0.5\n", "acc"),
        ("Start training\n" + epochs("epoch {e} acc {v}"), "acc"),
        (epochs("Epoch {e}\nacc {v}") + "acc 0.5\n", "acc"),
        (epochs("{{'eval_f1': {v}, 'epoch': {e}}}") + "Test: {'eval_f1': 0.5}\n", "eval_f1"),
        (epochs("Epoch [{e}/3] val_acc: {v} (+0.02)"), "val_acc"),
        (epochs("epoch {e} acc {t} (train) acc {v} (val)"), "acc"),
        (epochs("epoch {e} val_acc: 0.1 -> {v}"), "val_acc"),
        (epochs("Accuracy: {v}\nClass 0 accuracy: {t}"), "accuracy"),
        (epochs("{{'acc': {t}, 'split': 'train'}}\n{{'acc': {v}, 'split': 'val'}}"), "acc"),
        (epochs("Epoch [{e}/3] val_acc: {v} (0.02)"), "val_acc"),
        (epochs("epoch {e} acc {v}\nINFO main.py epoch {e} acc {v}"), "acc"),
        (epochs("epoch {e} acc {v}").replace("epoch 1", "warmup epoch 1"), "acc"),
        ("epoch  train_loss  accuracy  time\n" + epochs("{e}  {t}  {v}  00:12"), "accuracy"),
        ("| Epoch | Train Acc | Val Acc |\n" + epochs("| {e} | {t} | {v} |"), "val_acc"),
    ],
)
def test_the_validation_is_found(read, output, metric, chunk):
    seen = read(output, metric, chunk=chunk)
    assert (seen.scores, seen.score) == (VALID, VALID[-1])


@pytest.mark.parametrize(
    "template",
    [
        "epoch {e} seen acc {t} unseen acc {v}",
        "epoch {e} acc {t}\nepoch {e} acc {v}",
        "epoch {e} acc {t} | ema acc {v}",
        "epoch {e} acc {t}\nTest: acc {v}",
        "Test: [0/1] acc: 0.1 (0.1)\nTest: [1/1] acc: 0.1 ({t})\n"
        "Test (EMA): [0/1] acc: 0.1 (0.1)\nTest (EMA): [1/1] acc: 0.1 ({v})",
    ],
)
def test_without_evidence_each_candidate_comes_with_the_metric_that_selects_it(read, template):
    asked = read(epochs(template), "acc")
    options = [shlex.split(line)[1] for line in re.findall(r"^--metric .*", asked.question, re.M)]
    assert asked.score is None and len(options) == 2
    assert [read(epochs(template), option).scores for option in options] == [TRAIN, VALID]


def test_a_bare_name_beside_the_validations_is_asked_about(read):
    output = epochs("epoch {e} loss: {t} - val_loss: {v}")
    assert "--metric val_loss" in read(output, "loss").question
    for twin in ("v_loss", "valloss", "loss_val"):
        assert f"--metric {twin}" in read(output.replace("val_loss", twin), "loss").question
    assert read(output, "loss | epoch loss").scores == TRAIN


FOLDS = "".join(f"Fold {k}\nEpoch 1 auc 0.5\nEpoch 2 auc 0.{k + 5}0\n" for k in (1, 2, 3))


@pytest.mark.parametrize(
    "output",
    [
        FOLDS + "Mean auc: 0.70 +/- 0.08\n",
        FOLDS + "CV auc: 0.70\n",
        re.sub("Fold .\n", "", FOLDS) + "Result auc 0.70\n",
        "auc 0.60\nauc 0.80\naverage auc 0.70\n",
    ],
)
def test_folds_score_by_their_mean(read, output):
    assert read(output, "auc").score == 0.7


def test_folds_without_a_mean_have_no_score(read):
    seen = read(FOLDS, "auc")
    assert seen.score is None and "3 folds" in seen.problem


def test_a_later_trial_gives_early_stopping_only_the_settled_series(read):
    seen = read(epochs("epoch {e} acc {t}\nepoch {e} val acc {v}"), "acc", series="epoch val acc")
    assert [reading.score for reading in seen.live] == VALID


def test_a_negated_loss_is_maximised_or_asked_about():
    assert mode_for("test_neg_mean_squared_error") == mode_for("acc | train loss acc") == "max"
    with pytest.raises(InputError, match="--mode"):
        mode_for("negative_loss")


@pytest.mark.parametrize(
    "line",
    ["train/val acc: 99/80", "acc: 0.99 / 0.8", "loss, acc: 0.3, 0.8", "acc 0.9 test_acc 0.8"],
)
def test_a_number_that_may_be_another_sets_is_no_score(read, line):
    assert read(line, "acc").score is None


@pytest.mark.parametrize(("shown", "score"), [("1,234,567", 1234567), ("450 of 500", 0.9)])
def test_numbers_in_words(read, shown, score):
    assert read(f"size: {shown}", "size").score == score


def test_a_curve_that_may_be_the_trainings_does_not_beat_the_only_test(read):
    assert "2 series" in read(epochs("Epoch {e} loss 0.3 acc {t}") + "Test acc: 0.8", "acc").problem


def test_a_closing_copy_under_a_validation_name_raises_no_doubt(read):
    output = epochs("epoch {e}: {{'accuracy': {v}}}") + "eval_accuracy = 0.68\n"
    files = {"all_results.json": '{"eval_accuracy": 0.68}'}
    assert read(output, "accuracy", files=files).score == 0.68


COCO = " Average Precision  (AP) @[ IoU={} | area={:>6} | maxDets=100 ] = {{{}}}"
BY_CLASS = (
    "   precision  recall  f1-score  support\ncat  0.1  0.2  0.3  9\nmacro avg  {t}  0.5  {v}  9"
)


@pytest.mark.parametrize(
    ("output", "metric"),
    [
        (
            epochs(COCO.format("0.50:0.95", "all", "v") + "\n" + COCO.format("0.50", "all", "t")),
            "mAP",
        ),
        (epochs(BY_CLASS), "macro avg f1-score"),
        (epochs("shuffling with seed {e}\nepoch {e} acc {v}"), "acc"),
        (f"{{'loss': {TRAIN}, 'val_acc': {VALID}}}\n", "val_acc"),
    ],
)
def test_summaries_and_histories_are_read(read, output, metric):
    assert read(output, metric).scores == VALID


@pytest.mark.parametrize(
    ("template", "metric"),
    [(BY_CLASS, "macro avg"), ("precision top = {v}\nrecall top = {t}", r"top = (\S+)")],
)
def test_a_name_that_fits_several_columns_or_lines_is_asked_about(read, template, metric):
    assert "series are called" in read(epochs(template), metric).problem


def test_an_out_of_fold_score_under_its_heading(read):
    assert read(FOLDS + "#### CV ####\nauc 0.7123\n", "auc").score == 0.7123
