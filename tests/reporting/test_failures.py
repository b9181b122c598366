import random

import pytest
from reporting.searches import BATCH, DROPOUT, LR, OPTIMIZER, Scripted

from autoft.reporting.account import failures
from autoft.reporting.terminal.live import Terminal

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


def test_a_slow_loss_has_not_diverged():
    search = Scripted(mode="min")
    for _ in range(6):
        search.finish(0.01, curve=[0.02, 0.01])
    search.stop([0.9, 0.8])
    search.stop([0.9])
    diverged = [search.stop([0.1, 0.8]), search.stop([500.0]), search.stop([0.02, None])]
    assert failures.diverged(search.record.history) == set(diverged)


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
            search.finish(rng.random(), values)
    groups = failures.groups(search.record)
    assert [group.shared.split(". ")[0] for group in groups] == [
        "All of them have optimizer = lion",
        "All of them have optimizer = adamw and batch_size >= 72",
        "It is not known which settings cause this.",
    ]
    Terminal("out", plain=True).end(search.close().record)
    out = capsys.readouterr().out
    assert "exit status 1: KeyError: 'beta' at step" in out
    assert all(f"Log: out/{group.trials[0].folder}/log.txt" in out for group in groups)
