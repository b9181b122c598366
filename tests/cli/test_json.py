"""--json, against what the docs say of it."""

import json
import re

from support import ROOT, wait_until

from autoft.cli.arguments import COMMANDS

SCRIPT = """\
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
print("val_acc", parser.parse_args().lr)
"""


def rows(text):
    cells = [line.split("|")[1:3] for line in text.splitlines() if line.startswith("| `")]
    return [[re.findall(r"`(\w+)`", cell) for cell in row] for row in cells]


def documented():
    section = (ROOT / "docs/reference/commands.md").read_text().partition("## JSON")[2]
    by_command, _, of_status = section.partition("| Key of")
    status = [key for keys, _ in rows(of_status) for key in keys]
    listed = rows(by_command)
    return {name: set(keys or status) for names, keys in listed for name in names}


def test_each_object_has_the_documented_keys(project):
    project.write("train.py", SCRIPT)
    keys = documented()
    assert keys.keys() == COMMANDS.keys()
    for line in (
        "init train.py",
        "check train.py",
        "run train.py --n_trials 2 --output_dir out",
        "status out --wait",
        "report out",
        "explain out 0",
        "pick out 0",
        "retrain out",
    ):
        name, *words = line.split()
        assert json.loads(project.autoft(name, "--json", *words).stdout).keys() == keys[name]


def test_an_error_is_an_object_too(project):
    for words in (["status", "missing"], ["run", "--nonsense"], ["nonsense"]):
        done = project.autoft(*words, "--json", status=2)
        assert f"autoft: {json.loads(done.stdout)['error']['message']}\n" == done.stderr


def test_wait_ends_as_the_search_does(project):
    project.script("touch('began'); wait_for('go'); sys.exit(1)")
    search = project.start_run("--n_trials=1")
    project.wait_for("began")
    waiting = project.start("status", "out", "--wait")
    assert json.loads(project.autoft("status", "out", "--json").stdout)["state"] == "running"
    project.touch("go")
    wait_until(lambda: waiting.poll() is not None)
    assert waiting.returncode == search.wait() == 1
