"""The terminal, the page, the JSON and the next parameter file tell one story."""

import html
import json
import math
import operator
import random
import re
from dataclasses import replace

import pytest
import yaml
from reporting.searches import BATCH, DROPOUT, LR, MOMENTUM, OPTIMIZER, Scripted

from autoft.core import events
from autoft.core.space import Param, Space
from autoft.core.space_change import in_new_space, point_of
from autoft.core.trial import NOT_FINITE
from autoft.reporting.account.whole import account_of
from autoft.reporting.files.next_search import next_params
from autoft.reporting.page.document import write_page
from autoft.reporting.terminal.live import Terminal
from autoft.reporting.terminal.status_json import status_data
from autoft.storage.paramfile import read_params

CLIFF = 0.01


def with_a_cliff_and_two_crashes(trials):
    search = Scripted((LR, BATCH, DROPOUT, OPTIMIZER), metric="loss", mode="min")
    rng = random.Random(0)
    for number in range(trials):
        values = search.draw(rng) if number else search.record.space.initial
        loss = 1 + 0.05 * math.log10(values["lr"] / 0.004) ** 2 + rng.gauss(0, 0.002)
        if values["batch_size"] > 96:
            search.fail("out of memory", "", values)
        elif values["optimizer"] == "lion":
            search.fail("exit status 1", "KeyError: 'beta'", values)
        elif values["lr"] > CLIFF:
            search.stop([1.45, 7.5] if number % 3 else [1.45], values)  # or before it shows
        else:
            search.finish(loss, values, [loss + 0.4, loss + 0.1, loss])
    return search.close()


def views(search, folder, capsys):
    Terminal("out", plain=True).end(search.record)
    write_page(search.record, folder, str(folder))
    main = re.search(r"(?s)<main.*?</main>", (folder / "report.html").read_text())[0]
    page = html.unescape(re.sub(r"<.*?>", " ", main))
    return capsys.readouterr().out, " ".join(page.split())


def test_every_view_gives_the_same_account(tmp_path, capsys):
    search = with_a_cliff_and_two_crashes(80)
    record, account = search.record, account_of(search.record)
    blamed = {p.kind: [c.name for c in p.causes[0].conditions] for p in account.problems}
    assert blamed == {"diverged": ["lr"], "out of memory": ["batch_size"], "error": ["optimizer"]}
    assert account.diverged == {t for t in record.history.results if len(t.curve) == 2}
    assert list(account.matters) == ["lr"] and account.matters_text.endswith("noise for dropout.")

    sentences = [account.matters_text, account.gain.detail]
    sentences += [problem.explanation(record) for problem in account.problems]
    sentences += [tip.text for tip in account.advice.tips]
    for view in views(search, tmp_path, capsys):
        assert [sentence for sentence in sentences if sentence not in view] == []
        assert "not known" not in view.lower()

    data = status_data(record, "out", False, 0.0)
    assert data["matters"] == account.matters
    assert [each["text"] for each in data["advice"]] == [t.text for t in account.advice.tips]
    assert [len(each["trials"]) for each in data["failures"]] == [
        each["causes"][0]["failed"] for each in data["failures"]
    ]

    lr, batch, dropout, optimizer = read_params(tmp_path / "next_params.yaml").space.params
    assert lr.low < 0.004 < lr.high < min(trial.params["lr"] for trial in account.diverged)
    assert (batch.high, dropout.high, optimizer.values) == (96, 0.5, ["adamw", "sgd"])


def test_a_few_very_poor_trials_show_that_a_parameter_matters():
    search, rng = Scripted((BATCH, DROPOUT), metric="acc"), random.Random(0)
    for batch in [16] * 19 + [64, 96, 128]:
        score = 0.95 - (batch - 16) / 300 + rng.gauss(0, 0.005)
        search.finish(score, {"batch_size": batch, "dropout": rng.uniform(0, 0.5)})
    assert list(account_of(search.close().record).matters) == ["batch_size"]


def test_a_rate_that_makes_trials_diverge_is_among_the_parameters_that_matter():
    search, rng = Scripted((LR, DROPOUT), metric="loss", mode="min"), random.Random(0)
    for _ in range(12):
        loss = rng.gauss(1, 0.01)
        search.finish(loss, {"lr": rng.uniform(1e-3, 2e-3), "dropout": 0.1}, [1.4, loss])
    search.stop([1.45, 7.5], {"lr": 0.05, "dropout": 0.1})
    assert list(account_of(search.close().record).matters) == ["lr"]


def test_effects_after_a_change_of_the_ranges_say_what_they_leave_out():
    search = Scripted((BATCH,))
    for batch in (16, 32, 128):
        search.finish(1 / batch, {"batch_size": batch})
    assert "present ranges" not in account_of(search.record).matters_text
    search.record.history.change_space(Space.of([replace(BATCH, high=64)]), {})
    assert "present ranges, which leave out 1 trial." in account_of(search.record).matters_text


def test_after_confirm_only_the_confirmed_gain_is_shown(tmp_path, capsys):
    search = Scripted()
    search.finish(0.8)
    search.finish(0.8493)
    scores = [0.84, 0.8414], [0.8, 0.8]
    found = events.Confirmed(1, [1, 2], *scores, "better", 0.8407, 0.8, 0.0407, [0.0348, 0.0466])
    search.close().emit(found)
    for view in views(search, tmp_path, capsys):
        assert "0.0407 better than your starting values" in view and "The gain is real" in view
        assert "0.0493" not in view and "may be noise" not in view


KINDS = [
    LR,
    BATCH,
    OPTIMIZER,
    Param("decay", "float", 0.0, 1e-4, 0.1, log=True, zero=True),
    Param("layers", "int", 2, 1, 4, step=1),
    Param("max_len", "int", 64, 16, 512, log=True, step=1),
    Param("ratio", "float", 0.2, -0.5, 0.5, step=0.1),
    Param("rank", "choice", 8, values=[4, 8, 16]),
    Param("targets", "choice", None, values=[None, ["q"], ["q", "v"], 3]),
    Param("amp", "bool", True, values=[False, True]),
    Param("one", "choice", 1, values=[1]),
]


def any_search(rng):
    """Up to five parameters of any kind, and failures in a corner of two of them."""
    params = rng.sample(KINDS, rng.randint(1, 5))
    params += [MOMENTUM] * (OPTIMIZER in params)
    search = Scripted(params, mode=rng.choice(["min", "max"]))
    weights = [rng.gauss(0, 1) for _ in params]
    corner = [(rng.randrange(len(params)), rng.choice([-1, 1]), rng.random()) for _ in range(2)]
    reason = rng.choice(["out of memory", "exit status 1", NOT_FINITE])
    for _ in range(rng.choice([3, 12, 60])):
        values = search.draw(rng)
        point = search.record.space.encode(values)
        if all(side * point[index] > edge - 0.4 for index, side, edge in corner):
            search.fail(reason, "", values)
        else:
            search.finish(10 + sum(map(operator.mul, weights, point)), values)
    return search.close().record


@pytest.mark.parametrize("seed", range(60))
def test_advice_for_any_space_is_valid_and_keeps_the_winner(seed):
    record = any_search(random.Random(seed))
    account = account_of(record)
    json.dumps(status_data(record, "out", False, 0.0), allow_nan=False)
    if text := next_params(record, account.advice):
        space, winner = read_params(yaml.safe_load(text)).space, record.history.best.params
        assert in_new_space(space, winner, {}) == winner
        assert all(abs(x) <= 1 + 1e-9 for x in point_of(space, winner))
        assert not any(param in record.space.params for param in account.advice.changed.values())


def test_a_start_that_breaks_a_constraint_explains_a_loss_of_score():
    search = Scripted(constraint=["latency<=20"])
    for score, latency in [(0.9, 30), (0.8, 10)]:
        search.end(search.start(), "finished", score, metrics={"latency": latency})
    gain = account_of(search.record).gain
    assert gain.sentence.endswith("(0.9). They break a constraint, so they cannot win.")
    assert (gain.figure, gain.verdict) == ("0.1 worse", "That may be noise.")
