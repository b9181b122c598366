"""`autoft.report`, from a real process to the reader."""

import os
import subprocess
import sys

import pytest

from autoft.core.errors import InputError
from autoft.core.trial import NOT_FINITE


def output_of(code, **variables):
    env = {k: v for k, v in os.environ.items() if k not in ("AUTOFT_TRIAL", "RANK")} | variables
    command = [sys.executable, "-u", "-c", f"import autoft\n{code}"]
    return subprocess.run(command, env=env, capture_output=True, check=True).stdout


def in_trial(code, **variables):
    return output_of(code, AUTOFT_TRIAL="0", **variables)


def test_a_report_names_the_metric_and_keeps_every_digit(read):
    output = in_trial("for e in (1, 2): autoft.report(val_loss=1 / 3, progress=e, total=2)")
    seen = read(output, None, mode=None, chunk=7)
    assert [r.named for r in seen.live] == [("val_loss", "min"), None]
    assert (seen.progress, seen.totals, seen.score) == ([1, 2], [2, 2], 1 / 3)


def test_a_report_survives_a_bar_and_a_prefix_and_wins_over_the_output(read):
    output = in_trial(
        "for acc in (0.51, 0.62):\n"
        "    print(f'acc {acc:.1f}\\n\\r 50%|#|', end='')\n"
        "    autoft.report(acc=acc, loss=2)\n"
        "print('acc 0.9')"
    )
    seen = read(output.replace(b"[autoft", b"[default0]:[autoft"), "acc", chunk=1)
    assert (seen.scores, seen.score) == ([0.51, 0.62], 0.62)


def test_a_final_result_is_maximised_and_is_no_reason_to_stop(read):
    seen = read(in_trial("autoft.report_final_result(-0.5); print('bye')"), None, mode=None)
    assert (seen.live, seen.readings[0].named, seen.score) == ([], (None, "max"), -0.5)


@pytest.mark.parametrize(("name", "score"), [("acc", 0.75), ("loss", 0.5)])
def test_a_final_result_after_reports(read, name, score):
    output = in_trial(f"autoft.report({name}=0.5); autoft.report_final_result(0.75)")
    assert read(output, None, mode=None).score == score


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("autoft.report(0.5)", "without a name; add --mode"),
        ("autoft.report(acc=1, loss=2)", "acc, loss; say with --metric"),
        ("autoft.report(acc=1); autoft.report(loss=2)", "acc, loss; say with --metric"),
        ("autoft.report(quality=1)", "'quality' is better"),
    ],
)
def test_an_ambiguous_report_ends_the_search(read, code, message):
    with pytest.raises(InputError, match=message):
        read(in_trial(code), None, mode=None)


def test_a_nameless_report_with_a_mode(read):
    output = in_trial("import numpy; autoft.report(numpy.array([0.5])); autoft.report(0.75)")
    assert read(output, None, mode="min", rule="best").score == 0.5


def test_a_reported_nan_fails(read):
    assert read(in_trial("autoft.report(acc=float('nan'))"), "acc").problem.startswith(NOT_FINITE)


def test_nothing_is_written_outside_a_search_or_by_other_ranks():
    code = "autoft.report(acc=1); autoft.report_final_result(1)"
    assert output_of(code) == in_trial(code, RANK="1") == b""


def test_reporting_imports_nothing_heavy():
    output = in_trial("import sys; autoft.report(acc=1); print(*sys.modules)").decode().split()
    assert {"numpy", "autoft.core", "autoft.outside"}.isdisjoint(output)
