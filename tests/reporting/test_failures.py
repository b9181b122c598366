import random
from dataclasses import asdict, replace

import pytest
from reporting.searches import BATCH, DROPOUT, LR, OPTIMIZER, Scripted

from autoft.core.space import Param
from autoft.reporting.account import failures
from autoft.reporting.account.whole import account_of
from autoft.reporting.terminal.live import Terminal
from autoft.search.divergence import diverged
from autoft.search.policy import may_rerun

TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 3\n    step()\n'
TORCHRUN = (
    "[rank0]: ValueError: bad shape\nE0102 failed (exitcode: 1)\n"
    f"{TRACEBACK}torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n====="
)


@pytest.mark.parametrize(
    ("reason", "output", "expected"),
    [
        ("exit status 1", f"epoch 1\n{TRACEBACK}KeyError: 'x'\nwandb: Synced", "KeyError: 'x'"),
        ("exit status 1", f"{TRACEBACK}AssertionError", "AssertionError"),
        (
            "exit status 1",
            f"OSError: first\n{TRACEBACK}my.Failure: second\nbye",
            "my.Failure: second",
        ),
        ("exit status 1", TORCHRUN, "ValueError: bad shape"),
        ("exit status 2", "usage: train.py\nerror: no such flag\n", "error: no such flag"),
        ("signal SIGKILL", "epoch 1\nepoch 2", ""),
        ("exit status 1", "", ""),
    ],
)
def test_the_real_error_is_found(reason, output, expected):
    search = Scripted()
    assert failures.error_line(search.record, search.fail(reason, output)) == expected


LOSS, ACCURACY = [1.5, 1.2, 1.0], [0.7, 0.8, 0.85]


@pytest.mark.parametrize(
    ("winner", "curve", "lr", "expected"),
    [
        (LOSS, [1.45, 7.5], 1e-3, True),
        (LOSS, [1.45, 2.5, 4.2, 7.5], 1e-5, True),
        (LOSS, [1.4, None], 1e-3, True),
        (LOSS, [7.5], 1e-2, True),
        (LOSS, [7.5], 1e-5, False),  # it may be slow
        (LOSS, [7.5, 7.5], 1e-5, False),
        (LOSS, [9.0, 7.5], 1e-2, True),
        (LOSS, [5e4], 1e-5, True),
        (LOSS, [1.4, 1.1, 1.9], 1e-2, False),  # it overfits
        ([0.5, 0.05, 0.01], [0.5, 0.011, 0.04], 1e-2, False),
        (ACCURACY, [0.75, 0.33], 1e-3, True),
        (ACCURACY, [0.33, 0.33], 1e-2, True),
        (ACCURACY, [0.33, 0.33], 1e-5, False),
        (ACCURACY, [0.75, 0.68], 1e-2, False),
        (ACCURACY, [0.8, 0.6838, 0.6838], 1e-2, True),  # the share of the largest class
        (ACCURACY, [0.8, 0.6838, 0.6912], 1e-2, False),
        ([0.0, 0.3, 0.6], [0.02, -0.01], 1e-2, False),  # a correlation near 0
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_what_counts_as_diverged(winner, curve, lr, expected, sign):
    search = Scripted(mode="max" if sign * (winner[-1] - winner[0]) > 0 else "min")
    search.finish(sign * winner[-1], {"lr": 1e-3}, [sign * score for score in winner])
    trial = search.stop([score and sign * score for score in curve], {"lr": lr})
    assert diverged(search.record.history) == ({trial} if expected else set())


@pytest.mark.parametrize(("scores", "expected"), [([0.3, 0.31], 0), ([0.5, 0.5], 2)])
def test_a_poor_final_score_has_diverged_only_if_it_repeats(scores, expected):
    search = Scripted()
    for score, lr in zip([0.9, *scores], [1e-3, 1e-2, 2e-2], strict=True):
        search.finish(score, {"lr": lr}, [score])
    assert len(diverged(search.record.history)) == expected


def test_failures_at_random_get_no_cause():
    blamed = 0
    for seed in range(40):
        search, rng = Scripted(), random.Random(seed)
        for _ in range(rng.choice([20, 100])):
            values = search.draw(rng)
            if rng.random() < 0.2:
                search.fail("signal SIGKILL", "", values)
            else:
                search.finish(0.5, values)
        blamed += any(problem.causes for problem in account_of(search.record).problems)
    assert blamed <= 1


def test_failures_outside_a_changed_space_are_counted_once_and_need_no_advice():
    search, rng = Scripted((LR, BATCH)), random.Random(0)
    for size in [32, 16, 8, 48, 24, 40, 96, 128, 64, 80, 56, 112]:
        values = search.draw(rng) | {"batch_size": size}
        search.fail("out of memory", "", values) if size > 48 else search.finish(0.5, values)

    def resumed_up_to(size):
        space = [asdict(LR), asdict(Param("batch_size", "int", 32, 8, size, step=8))]
        search.emit(replace(search.events[1], space=space))
        return account_of(search.record)

    for size, advised in [(128, True), (80, True), (48, False)]:
        account = resumed_up_to(size)
        (problem,) = account.problems
        assert len(problem.trials) == problem.causes[0].failed == 6
        assert bool(account.advice.changed) == advised


def test_the_summary_groups_failures_and_names_what_they_share(capsys):
    search, rng = Scripted((LR, BATCH, DROPOUT, OPTIMIZER)), random.Random(0)
    for number in range(120):
        values = search.draw(rng)
        if values["optimizer"] == "lion":
            search.fail("exit status 1", f"{TRACEBACK}KeyError: 'beta' at step {number}", values)
        elif values["batch_size"] > 64 and values["optimizer"] == "adamw":
            search.fail("out of memory", f"RuntimeError: tried {number} MiB", values)
        elif number % 13 == 0:
            search.fail("signal SIGKILL", "epoch 1", values)
        else:
            search.finish(0.8 + rng.random() / 9, values)
    groups = account_of(search.record).problems
    assert [group.explanation(search.record) for group in groups] == [
        "All of them had optimizer = lion. No trial with that worked.",
        "All of them had batch_size >= 72 and optimizer = adamw. No trial with that worked.",
        "It is not known which settings cause this.",
    ]
    Terminal("out", plain=True).end(search.close().record)
    out = capsys.readouterr().out
    assert "exit status 1: KeyError: 'beta' at step" in out
    assert all(f"Log: out/{group.trials[0].folder}/log.txt" in out for group in groups)


def test_a_diverged_trial_gets_no_second_chance():
    search = Scripted(mode="min")
    search.finish(1.0, curve=LOSS)
    exploded, behind = search.stop([1.45, 7.5], {"lr": 0.1}), search.stop([1.6], {"lr": 0.01})
    assert may_rerun(search.record.history, behind)
    assert not may_rerun(search.record.history, exploded)
