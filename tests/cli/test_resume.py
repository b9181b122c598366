import json
import os
import pty
import shutil
import signal

import pytest
from support import PARAMS, ROOT, wait_until

import autoft
from autoft.core import events
from autoft.storage import journal

HANGS_ONCE = """
if trial == {0} and not touched("hung"):
    save(repr(-1)); touch("hung"); time.sleep(1000)
save(); print(-((x - 0.6) ** 2))
"""


def hang(project, at, *words, **how):
    project.script(HANGS_ONCE.format(at))
    search = project.start_run(*words, **how)
    project.wait_for("hung")
    return search


@pytest.mark.parametrize("strategy", ["gp", "pshe2", "hazero", "random"])
def test_a_killed_search_goes_on_to_the_same_trials(project, strategy):
    line = [
        "--tuning_strategy",
        strategy,
        "--evaluator=fulltrail",
        "--popsize=4",
        "--round=3",
        "--seed=5",
    ]
    hang(project, 9, *line).kill()
    project.run(*line, "--resume")
    launches = project.launches()
    assert [seen["trial"] for seen in launches] == [*range(10), *range(9, 12)]
    assert launches[9]["flags"] == launches[10]["flags"] and launches[10]["fresh"]
    project.autoft("run", "train.py", *line, "--output_dir=straight")
    results = [
        [(r["x"], r["state"]) for r in project.rows(project.path / name)]
        for name in ("out", "straight")
    ]
    assert results[0] == results[1]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_writes_the_summary_and_says_how_to_resume(project, number):
    search = hang(project, 2, "--budget=4")
    assert "another autoft" in project.autoft("resume", "out", status=2).stderr
    search.send_signal(number)
    shown = "".join(search.communicate())
    assert search.returncode == 130 and "autoft resume out" in shown
    assert not project.processes()
    assert [row["state"] for row in project.rows()] == ["finished"] * 2
    assert (project.out / "report.html").exists()


def test_resume_from_elsewhere_on_other_gpus_after_a_move(project, tmp_path):
    hang(project, 2, "--budget=4", "--gpu=0", env={"CUDA_VISIBLE_DEVICES": "0"}).kill()
    wait_until(lambda: not project.processes())
    moved = project.out.rename(tmp_path / "moved")
    project.autoft(
        "resume",
        "moved",
        "--gpu=1",
        "--budget=5",
        cwd=tmp_path,
        env={"CUDA_VISIBLE_DEVICES": "0,1"},
    )
    rows = project.rows(moved)
    assert [row["gpu"] for row in rows] == ["0", "0", "1", "1", "1"]
    assert (moved / "best_model/weights").read_text() == max(rows, key=lambda r: float(r["score"]))[
        "x"
    ]
    assert not project.out.exists()


def test_a_finished_search_can_be_given_more(project):
    project.script()
    project.run("--popsize=2", "--round=1", "--resume")
    for more, trials in [([], 2), (["--round=2"], 4), (["--budget=5"], 5), (["--round=4"], 8)]:
        project.autoft("resume", "out", *more)
        assert len(project.rows()) == len(project.launches()) == trials


def test_another_search_is_refused_with_the_difference(project):
    project.script()
    project.run("--budget=1", "k", "1")
    before = (project.out / "journal.jsonl").read_bytes()
    assert "--resume" in project.run(status=2).stderr
    assert "value of k" in project.run("--resume", "k", "2", status=2).stderr
    assert "--mode was max" in project.run("--resume", "--mode=min", "k", "1", status=2).stderr
    project.script(params=PARAMS.replace("lower_than: 1", "lower_than: 2"))
    for done in (
        project.run("--resume", "k", "1", status=2),
        project.autoft("resume", "out", status=2),
    ):
        assert "x: max was 1.0, and is now 2.0" in done.stderr
    assert (project.out / "journal.jsonl").read_bytes() == before


def test_resume_makes_the_files_agree(project):
    project.script()
    project.run("--budget=3")
    names = ("log_file.txt", "trials.csv", "best_params.yaml", "best_model/weights")
    right = [(project.out / name).read_bytes() for name in names]
    for name in names:
        (project.out / name).write_text("stale")
    shutil.copytree(project.out / "best_model", project.out / ".best_model.new")
    project.autoft("resume", "out")
    assert [(project.out / name).read_bytes() for name in names] == right
    assert not list(project.out.glob(".best*"))


@pytest.mark.parametrize("reader", ["pipe", "terminal"])
def test_a_reader_that_goes_away_loses_nothing(project, reader):
    project.script("wait_for('closed'); save(); print(x)")
    ours, theirs = os.pipe() if reader == "pipe" else pty.openpty()
    search = project.start_run("--budget=3", stdout=theirs, stderr=theirs)
    os.close(theirs)
    wait_until(project.launches)
    os.close(ours)
    project.touch("closed")
    assert search.wait() == 0
    assert len(project.rows()) == 3


def test_a_journal_cut_at_every_byte_of_its_last_record(project):
    project.script()
    project.run("--budget=2")
    path = project.out / "journal.jsonl"
    content = path.read_bytes()
    start = content.rindex(b'{"event": "ended"')
    end = content.index(b"\n", start)
    for cut in range(start, end + 1):
        path.write_bytes(content[:cut])
        writer = journal.Journal(project.out)
        writer.append(events.Requeued(1))
        writer.close()
        assert [t.state for t in journal.read_record(project.out).history.trials] == [
            "finished",
            "waiting",
        ]
    path.write_bytes(content[: end - 5])
    project.autoft("resume", "out")
    assert [seen["trial"] for seen in project.launches()] == [0, 1, 1]


def test_a_damaged_or_newer_journal_is_refused_and_left_alone(project):
    project.script()
    project.run("--budget=1")
    path = project.out / "journal.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    newer = json.dumps({"event": "begun", "format": 99}) + "\n"
    for content, cause in [
        (newer, "format 99"),
        ("".join([*lines[:2], "{oops\n", *lines[2:]]), "jsonl:3"),
    ]:
        path.write_text(content)
        assert cause in project.run("--resume", status=2).stderr
        assert path.read_text() == content


def test_an_unfinished_start_is_begun_again(project):
    project.script()
    project.write("out/.lock", "")
    project.write("out/.journal.jsonl.77.draft", '{"event": "ope')
    project.run("--resume", "--budget=1")
    assert len(project.rows()) == 1


def copy_fixture(name, project):
    shutil.copytree(ROOT / "tests/fixtures" / name, project.path, dirs_exist_ok=True)
    path = project.out / "journal.jsonl"
    path.write_text(path.read_text().replace("/project", str(project.path)))


def test_a_search_of_format_1_scores_its_new_trials_as_its_old_ones(project):
    copy_fixture("format1", project)
    project.write("train.py", "print('val_acc 0.99'); open('net.pt', 'w'); print('val_acc 0.25')")
    before = len(project.rows())
    project.autoft("add", "out", "lr=0.002", "optimizer=sgd")
    assert [row["score"] for row in project.rows()[before:]] == ["0.25"]


@pytest.mark.parametrize("name", ["format1", "format2"])
def test_a_folder_of_a_released_format_opens_and_goes_on(project, name):
    copy_fixture(name, project)
    rows, result = project.rows(), autoft.load(project.out)
    assert [(t["state"], str(t["lr"])) for t in result.trials] == [
        (r["state"], r["lr"]) for r in rows
    ]
    assert {row["state"] for row in rows} == {"finished", "stopped", "failed"}
    assert (result.best_model / "weights").read_text() == str(result.best_params["lr"])
    assert "finished" in project.autoft("status", "out").stdout
    project.autoft("report", "out")
    assert "Score" in project.autoft("explain", "out", "0").stdout
    project.autoft("resume", "out", "--budget=8")
    after = project.rows()
    assert len(after) > len(rows)
    assert [(r["lr"], r["score"]) for r in after[: len(rows)]] == [
        (r["lr"], r["score"]) for r in rows
    ]
    assert project.events("session")[-1]["options"]["trials_per_gpu"] == 1


def test_the_same_line_in_a_copied_project_runs_that_projects_script(project, tmp_path):
    project.script()
    project.run("--budget=1", "--gpu=3", env={"CUDA_VISIBLE_DEVICES": "0,1,2,3"})
    copy = shutil.copytree(project.path, tmp_path / "copy")
    (copy / "train.py").write_text("print(7)")
    done = project.run("--budget=2", "--resume", cwd=copy, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "has changed" in done.stdout
    project.autoft("resume", copy / "out", "--budget=3")
    assert [row["score"] for row in project.rows(copy / "out")] == ["0.1", "7.0", "7.0"]


def test_resuming_a_finished_search_leaves_best_model_alone_and_can_keep_less(project):
    project.script()
    line = "--popsize=3", "--round=1", "--budget=9", "--resume"
    project.run(*line)
    project.write("out/best_model/README.md", "mine")
    os.utime(project.out / "best_model/weights", (0, 0))  # as after cp -r
    project.run(*line, "--max_to_keep=1")
    assert (project.out / "best_model/README.md").exists()
    assert (len(project.rows()), len(list(project.out.glob("trials/*/model")))) == (3, 1)


@pytest.mark.parametrize("error", ["ENOLCK", "ENOSYS"])
def test_a_mount_without_locks(project, error):
    project.script()
    project.write(
        "site/sitecustomize.py",
        f"""
        import errno, fcntl
        def refuse(*_): raise OSError(errno.{error}, "no locks")
        fcntl.flock = refuse
    """,
    )
    assert project.run("--budget=1", env={"PYTHONPATH": str(project.path / "site")}).stderr == ""


def test_sigterm_while_the_options_are_learnt_leaves_nothing(project):
    project.write("params.yaml", PARAMS)
    slow = "import argparse, time\ntime.sleep(1000)\n"
    project.write("train.py", slow + "argparse.ArgumentParser().parse_args()")
    search = project.start_run()
    wait_until(lambda: len(project.processes()) > 2)
    search.terminate()
    assert search.wait() == 130 and not project.out.exists()


def test_a_mode_that_was_missing_is_not_silently_dropped(project):
    project.script("import autoft; autoft.report(x)")
    assert "add --mode" in project.run(status=2).stderr
    project.run("--resume", "--mode=min", "--n_trials=2")
    assert autoft.load(project.out).mode == "min"


def test_a_killed_folder_of_format_1_takes_a_new_space_and_warms_a_new_search(project):
    shutil.copytree(ROOT / "tests/fixtures/format1_killed", project.path, dirs_exist_ok=True)
    path = project.out / "journal.jsonl"
    path.write_text(path.read_text().replace("/project", str(project.path)))
    before = autoft.load(project.out).trials
    assert [trial["state"] for trial in before] == ["finished", "finished", "running"]
    project.write("wider.yaml", (project.path / "params.yaml").read_text().replace("0.01", "0.1"))
    shown = project.autoft("resume", "out", "--param_file", "wider.yaml", "--n_trials", "4").stdout
    assert "2 of 2 earlier trials inform" in shown
    after = autoft.load(project.out).trials
    assert [t["lr"] for t in after[:3]] == [t["lr"] for t in before] and len(after) == 4
    assert [t["score"] for t in after[:2]] == [t["score"] for t in before[:2]]
    assert "The gain is real" in project.autoft("confirm", "out", "--seeds", "2").stdout
    words = ["--output_dir", "new", "--warm_start", "out", "--n_trials", "2"]
    assert "Earlier" in project.autoft("run", "train.py", *words).stdout
