"""A trial that is forked from a server cannot tell."""

import json
import os
import re
import subprocess
import sys
import textwrap

import pytest
from support import wait_until

LOOKS_AROUND = """\
import atexit, json, multiprocessing, os, signal, sys
import numpy

KEPT = ("Seccomp", "NoNewPrivs", "SigBlk", "SigIgn", "Umask", "Cpus_allowed")

def square(n):
    return n * n

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        squares = pool.map(square, [2, 3])
    varying = ("AUTOFT_MARKER", "AUTOFT_PIPE", "MASTER_PORT", "PET_MASTER_PORT")
    varying += ("AUTOFT_ISOLATION", "TMPDIR", "AUTOFT_RUN_GROUP", "AUTOFT_SUPERVISOR")
    varying += ("AUTOFT_SETTINGS",)
    seen = {
        "argv": [sys.argv, sys.orig_argv], "path": sys.path, "file": __file__, "cwd": os.getcwd(),
        "globals": sorted(globals()), "loader": type(__loader__).__name__, "spec": __spec__,
        "env": {k: k in varying or v for k, v in os.environ.items()},
        "signals": [str(signal.getsignal(n)) for n in range(1, 32)], "stdin": sys.stdin.read(),
        "site": sys.modules["sitecustomize"].__file__, "squares": squares,
        "descriptors": sorted(os.listdir("/proc/self/fd")), "leads": os.getsid(0) == os.getpid(),
        "walls": [line for line in open("/proc/self/status") if line.startswith(KEPT)],
    }
    atexit.register(print, "at exit")
    print(json.dumps(seen, sort_keys=True))
    raise ValueError("the final error")
"""


def on_path(folder):
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))}


def logs(project, *words, **how):
    project.run("--popsize=2", "--round=1", "--seed=0", *words, **how)
    texts = [path.read_text() for path in sorted(project.out.glob("trials/*/log.txt"))]
    reasons = [row["reason"] for row in project.rows()]
    project.out.rename(project.path / f"out{len(words)}")
    return texts, reasons


def test_the_script_sees_and_prints_the_same(project):
    project.whole_script(LOOKS_AROUND)
    project.write("extra/sitecustomize.py", "")
    how = {"status": 1, "env": on_path(project.path / "extra")}
    (warm, reasons), (cold, _) = logs(project, **how), logs(project, "--cold_start", **how)
    assert reasons == ["exit status 1"] * 2
    assert '"squares": [4, 9]' in warm[1] and "at exit" in warm[1] and "final error" in warm[1]
    for ours, theirs in zip(warm, cold, strict=True):
        # stdout and stderr may cut into each other's lines
        assert sorted(re.findall(r"\S", ours)) == sorted(re.findall(r"\S", theirs))
        assert json.loads(re.search(r'{"argv.*}', ours)[0]) == json.loads(
            re.search(r'{"argv.*}', theirs)[0]
        )


def library(project, text, name="timm"):
    """An installed package. Returns the variables that find it."""
    project.write(f"../site-packages/{name}.py", text)
    return on_path(project.path.parent / "site-packages")


def three_trials(project, env, command="train.py"):
    words = "--output_dir=out", "--popsize=3", "--round=1", "--workers=1"
    project.autoft("run", command, *words, env=env)
    texts = [path.read_text() for path in sorted(project.out.glob("trials/*/log.txt"))]
    assert [row["reason"] for row in project.rows()] == [""] * 3, texts
    return texts


SCORES = "import sys\nprint(*(word[4:] for word in sys.argv if word.startswith('--x=')))\n"
# In one write, or the score on stdout may land inside the line.
SERVERS = "import os, sys\nsys.stderr.write(f'imported by {os.getpid()}\\n')\n"


def importers(texts):
    return len({re.search(r"imported by (\d+)", text)[1] for text in texts})


@pytest.mark.parametrize("command", ["python -u train.py", "python -m train", "./train"])
def test_the_imports_are_done_once_and_each_trial_has_what_they_left(project, command):
    leaves = """\
        import random, tempfile
        own, seeded, folder = random.Random(), random.Random(0), tempfile.mkdtemp()
        with open(folder + "/made", "w") as file: file.write("by the import")
    """
    env = library(project, SERVERS + textwrap.dedent(leaves))
    env["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    script = """\
        import os, random, sys, timm
        with open(timm.folder + "/made", "r+") as file:
            assert file.read() == "by the import" and file.write("and by a trial")
        assert timm.seeded.random() == random.Random(0).random() and sys.argv[1:]
        assert os.getsid(0) == os.getpid()
        os.write(2, f"drew {timm.own.random()}\\n".encode())
    """
    script = textwrap.dedent(script) + SCORES
    project.whole_script(script)
    project.write("train", "#!/usr/bin/env python\n" + script)
    (project.path / "train").chmod(0o755)
    texts = three_trials(project, env, command)
    assert importers(texts) == 1
    assert len({re.search("drew (.*)", text)[1] for text in texts}) == 3


@pytest.mark.parametrize(
    "doubt",
    [
        "import threading, time; threading.Thread(target=time.sleep, args=[99], daemon=1).start()",
        "shared = open(__file__)",
        "import subprocess; helper = subprocess.Popen(['sleep', '99'])",
        "import own",
        "import types; sys.modules['torch.cuda'] = cuda = types.ModuleType('cuda')\n"
        "cuda.is_initialized = lambda: 'AUTOFT_TRIAL' not in os.environ",
    ],
    ids=["thread", "file", "process", "module", "cuda"],
)
def test_an_import_in_doubt_is_left_to_each_trial_and_those_before_it_are_not(project, doubt):
    library(project, SERVERS.replace("imported", "loaded"), name="evaluate")
    env = library(project, SERVERS + doubt)
    project.write("own.py", "")
    project.whole_script("import evaluate\nimport timm\n" + SCORES)
    texts = three_trials(project, env)
    assert importers(texts) == 3 and [text.count("imported by") for text in texts] == [1] * 3
    assert len({re.search(r"loaded by \d+", text)[0] for text in texts}) == 1


def test_what_a_trial_does_to_its_terminal_and_its_daemons_end_with_it(project):
    script = f"""\
        import os, subprocess, termios, tty
        assert termios.tcgetattr(0)[3] & termios.ICANON
        with open("{project.signals}/daemons", "a+") as file:
            file.seek(0)
            assert not any(os.path.exists(f"/proc/{{pid}}") for pid in file.read().split())
            print(subprocess.Popen(["sleep", "99"], start_new_session=True).pid, file=file)
        if os.environ["AUTOFT_TRIAL"] == "1":
            tty.setraw(0)
    """
    project.whole_script(textwrap.dedent(script) + SCORES)
    three_trials(project, {})


@pytest.mark.parametrize(
    ("when", "how"), [("import", "kill"), ("import", "terminate"), ("training", "kill")]
)
def test_nothing_outlives_autoft(project, when, how):
    waits = "import time\nif 'AUTOFT_RUN_GROUP' in os.environ:\n"
    waits += f"    open('{project.signals}/began', 'w').close(); time.sleep(1000)\n"
    env = library(project, SERVERS + waits * (when == "import"))
    project.whole_script("import os, timm\n" + waits)
    search = project.start_run(env=env)
    project.wait_for("began")
    getattr(search, how)()
    wait_until(lambda: not project.processes())


def test_an_import_that_fails_is_the_scripts_own_error(project):
    project.whole_script("from numpy import no_such_thing")
    assert 'train.py", line 1' in project.run("--popsize=1", "--round=1", status=1).stderr


def test_seeded_scores_are_identical_and_unseeded_numbers_differ(quick_imports, project):
    project.whole_script(
        """\
        import random, sys
        import numpy, torch
        print(sys.argv)
        print("drew", random.random(), numpy.random.rand(), torch.rand(1).item())
        random.seed(0); numpy.random.seed(0); torch.manual_seed(0)
        model = torch.nn.Linear(4, 1)
        optimizer = torch.optim.AdamW(model.parameters())
        model(torch.randn(8, 4)).square().mean().backward(); optimizer.step()
        print("seeded", model.weight.sum().item() + random.random() + numpy.random.rand())
        for x in (float(word[4:]) for word in sys.argv if word.startswith("--x=")):
            torch.optim.SGD(model.parameters(), lr=x).step()
            seed = sys.modules["_autoft_runtime.channel"].setting("random_state")
            print(f"autoft's seed: {seed}\\n{x}")
    """,
    )
    warm, _ = logs(project, "--popsize=5")
    alone = subprocess.check_output([sys.executable, "train.py"], cwd=project.path, text=True)
    assert len({re.search("seeded .*", text)[0] for text in [*warm, alone]}) == 1
    draws = [number for log in warm for number in re.search("drew (.*)", log)[1].split()]
    assert len(set(draws)) == 15 and sum("autoft's seed: None" in log for log in warm) > 1


@pytest.mark.parametrize(
    "holder", ["log = {}", "numpy.log = {}", "class Log: file = {}\nnumpy.Log = Log"]
)
def test_a_file_that_is_never_closed_is_still_written(project, holder):
    project.whole_script(
        f"import numpy\nfile = open('{project.signals}/kept', 'wb')\nfile.write(b'data')\n"
        + holder.format("file")
        + "\ndel file\ndef cycle(): pass\nprint(1)",
    )
    project.run("--budget=1")
    assert (project.signals / "kept").read_text() == "data"


def test_the_first_trials_time_leaves_out_the_imports(project):
    env = library(project, "import time; time.sleep(2)")
    project.whole_script("import timm\nprint(0.5)")
    project.run("--n_trials=1", env=env)
    started, ended, closed = (project.events(kind)[0] for kind in ("started", "ended", "closed"))
    assert ended["seconds"] <= closed["at"] - started["at"] - 2
    assert ended["at"] >= started["at"] + 2  # the timeline shows no idle worker
