"""The views, through the real command."""

import json
import shlex

from support import wait_until

import autoft

SECRET = "swordfish-1234"


def test_a_search_is_seen_running_dead_and_finished(project):
    project.script(
        """
        if trial == 1:
            sys.exit(f"cannot log in with {flags['hub_token']}")
        if trial == 2:
            print("accuracy=0.25")
            wait_for("go")
        save()
        print(f"accuracy={x}")
        """
    )

    def status():
        return json.loads(project.autoft("status", "out", "--json").stdout)

    words = ["--metric", "accuracy", "--popsize", 4, "--round", 1, "--evaluator", "fulltrail"]
    process = project.start_run(*words, "--gpu", 0, "hub_token", SECRET)
    wait_until(lambda: any(event["trial"] == 2 for event in project.events("reported")))
    running = status()
    assert running["state"] == "running"
    assert [(trial["trial"], trial["score"]) for trial in running["running"]] == [(2, 0.25)]
    assert project.autoft("report", "out").stdout == "out/report.html\n"
    assert "still running when this page" in (project.out / "report.html").read_text()

    process.kill()
    process.wait()
    assert status()["state"] == "dead"
    project.touch("go")
    printed = project.autoft("resume", "out").stdout
    assert "Resumed" in printed and "Best accuracy" in printed and "\x1b" not in printed
    finished = status()
    assert (finished["state"], finished["trials"]["finished"]) == ("finished", 3)
    assert finished["last_failure"]["output"].strip() == "cannot log in with ***"
    assert (project.path / finished["best"]["model"] / "weights").exists()
    assert len(list(project.out.glob("visualization/trials/*/*tfevents*"))) == 4
    page = (project.out / "report.html").read_text()
    assert "still running when this page" not in page and "cannot log in with ***" in page
    assert SECRET not in page + printed + (project.out / "config.json").read_text()


def test_the_command_that_follows_the_advice_works(project):
    project.script(
        """
        if x > 0.6:
            raise ValueError(f"x is too large: {x}")
        print(f"accuracy={-abs(x - 0.3)}")
        """
    )
    words = ["--metric", "accuracy", "--tuning_strategy", "random", "--n_trials", 18]
    printed = project.run(*words, "--seed", 1).stdout
    assert "exit status 1: ValueError: x is too large" in printed
    line = printed.split("Follow the advice:\n")[1].splitlines()[0]
    again = project.autoft(*shlex.split(line)[1:]).stdout
    later = autoft.load(project.out).trials[18:]
    assert later and all(trial["x"] < 0.7 for trial in later)
    assert "failed. Next, try x" in printed and "failed. Next, try x" not in again


def test_the_advice_keeps_a_value_that_is_required_but_has_no_effect(project):
    script = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--size", type=int, default=1)
parser.add_argument("--idle", type=float, required=True)
size = parser.parse_args().size
for epoch in (1, 2):
    print(f"epoch {epoch} val_acc {size * epoch / 100}")
"""
    size = {"name": "size", "type": "int", "init_value": 20, "min": 1, "max": 20}
    idle = {"name": "idle", "type": "float", "init_value": 0.5, "min": 0, "max": 1}
    project.whole_script(script, json.dumps({"param_list": [size, idle]}))
    project.run("--metric=val_acc", "--n_trials=1", "--evaluator=fulltrail")
    for size in (19, 18, 5):
        project.autoft("add", "out", f"size={size}", f"idle=0.{size}")
    assert "idle has no effect" in project.autoft("resume", "out", "--n_trials=5").stdout
    file = project.out / "next_params.yaml"
    assert "name: idle, type: choice, init_value: 0.5, values: [0.5]" in file.read_text()

    again = project.autoft("resume", "out", "--param_file", file, "--n_trials=7").stdout
    assert "5 of 5 earlier trials inform the search" in again
    assert [row["state"] for row in project.rows()] == ["finished"] * 7
    assert list(autoft.load(project.out).best_params) == ["size"]
