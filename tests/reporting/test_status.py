import json
import os
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from reporting.searches import Scripted, typical

from autoft.cli.main import main
from autoft.cli.report import report
from autoft.cli.status import status_object
from autoft.core import events
from autoft.core.errors import InputError
from autoft.core.space import Param
from autoft.reporting.files.summary import write_summary
from autoft.reporting.files.tensorboard import TensorBoardWriter
from autoft.reporting.terminal.live import Terminal
from autoft.storage import journal, lock


def look(search, folder, capsys):
    journal.create(folder, search.events)
    assert main(["status", str(folder)]) == 0
    text = capsys.readouterr().out
    assert main(["status", str(folder), "--json"]) == 0
    return text, json.loads(capsys.readouterr().out, parse_constant=pytest.fail)


def test_running_and_dead(tmp_path, capsys):
    search = Scripted(budget="2h")
    began = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
    search.emit(replace(search.events[1], utc=began, at=600.0))
    search.finish(0.5)
    search.start({"lr": 0.01}, [0.2, None], total=8)
    with lock.hold(tmp_path):
        text, data = look(search, tmp_path, capsys)
    assert ": running" in text and re.search(r"GPU 1 +trial 1 .* 25%", text) and "\x1b" not in text
    assert data["state"] == "running" and 4200 <= data["elapsed_seconds"] < 4500
    assert data["seconds_left"] == pytest.approx(7200 - data["elapsed_seconds"])
    assert [(t["trial"], t["progress"], t["score"]) for t in data["running"]] == [(1, 0.25, None)]

    text, data = look(search, tmp_path, capsys)
    assert ": dead" in text and "autoft resume" in text and "left" not in text
    assert (data["state"], data["running"], data["seconds_left"]) == ("dead", [], None)
    assert data["trials"] == {"waiting": 1, "running": 0, "finished": 1, "stopped": 0, "failed": 0}


@pytest.mark.parametrize(
    ("why", "state"),
    [
        (events.BUDGET_SPENT, "finished"),
        (events.SPACE_USED_UP, "finished"),
        (events.INTERRUPTED, "interrupted"),
        (events.FAULT, "failed"),
    ],
)
def test_an_ended_search(tmp_path, capsys, why, state):
    search = typical(12).close(why)
    best = search.record.history.best
    search.emit(events.Confirmed(best.id, [1], [0.9], [None], "too few"))
    text, data = look(search, tmp_path, capsys)
    assert f": {state}" in text and ("autoft resume" in text) == (state != "finished")
    assert "Too few runs" in text and "torch.OutOfMemoryError" in text
    assert (data["state"], data["why"], data["confirmed"]["verdict"]) == (state, why, "too few")
    model = str(tmp_path / "best_model")
    shown = {"trial": 8, "params": best.params, "score": best.score, "model": model}
    assert data["best"] == {
        **shown,
        "metrics": {},
        "repeats": [],
        "spread": None,
        "test_score": None,
    }
    assert data["gain"] == best.score - data["baseline_score"]
    assert data["last_failure"]["reason"] == "out of memory"


def test_a_folder_without_a_search(tmp_path):
    for command in (report, status_object):
        with pytest.raises(InputError, match="holds no search"):
            command(str(tmp_path))
    assert list(tmp_path.iterdir()) == []


def test_no_view_shows_a_credential_or_a_host(tmp_path, capsys, monkeypatch):
    secrets = ["swordfish1", "open sesame", "tuned-secret", "from-the-environment"]
    monkeypatch.setenv("HF_TOKEN", secrets[3])
    everything = " ".join(secrets)
    search = Scripted(
        [
            Param("url", "choice", [f"x?{secrets[0]}"], values=[[f"x?{secrets[0]}"]]),
            Param("api_key", "choice", secrets[2], values=[secrets[2]]),
        ],
        args=["--hub_token", secrets[0]],
        fixed={"password": secrets[1]},
        notes=[everything],
        ranks=2,
    )
    terminal = Terminal("out", plain=True)
    terminal.begin(search.record)
    terminal.note(everything)
    search.fail(f"no score in {everything}", everything)
    terminal.end(search.close().record)
    search.finish(0.5)
    terminal.update(search.record, search.events, 0.0)
    terminal.end(search.record)
    write_summary(search.record, tmp_path, "out")
    TensorBoardWriter(tmp_path).update(search.record)
    journal.create(tmp_path, search.events)
    main(["status", str(tmp_path)])
    main(["status", str(tmp_path), "--json"])
    report(str(tmp_path))
    for owners in (journal.NAME, "retrain.txt"):
        assert not (tmp_path / owners).stat().st_mode & 0o077
        (tmp_path / owners).unlink()
    out, err = capsys.readouterr()
    assert "--hub_token '***'" in out and "*** *** *** ***" in err
    files = [path.read_bytes().decode("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) == 7
    for text in (out, err, *files):
        assert not [word for word in (*secrets, "secret-host") if word in text]


def test_one_who_may_only_read_sees_that_a_search_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tmp_path.chmod(0o755)
    user = os.geteuid()
    with lock.hold(tmp_path):
        (tmp_path / lock.NAME).chmod(0o444)
        os.seteuid(user or 65534)  # root may write to anything
        try:
            assert lock.is_held(Path())
        finally:
            os.seteuid(user)
