"""A trial that starts from a waiting interpreter cannot tell."""

import json
import re

import pytest
from support import PARAMS, wait_until

LOOKS_AROUND = """\
import atexit, json, multiprocessing, os, signal, sys
import numpy

def square(n):
    return n * n

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        squares = pool.map(square, [2, 3])
    varying = ("AUTOFT_MARKER", "AUTOFT_PIPE", "MASTER_PORT", "PET_MASTER_PORT")
    varying += ("AUTOFT_ISOLATION", "TMPDIR", "AUTOFT_RUN_GROUP", "AUTOFT_SUPERVISOR")
    seen = {
        "argv": [sys.argv, sys.orig_argv], "path": sys.path, "file": __file__, "cwd": os.getcwd(),
        "globals": sorted(globals()), "loader": type(__loader__).__name__, "spec": __spec__,
        "env": {k: k in varying or v for k, v in os.environ.items()},
        "signals": [str(signal.getsignal(n)) for n in range(1, 32)], "stdin": sys.stdin.read(),
        "site": sys.modules["sitecustomize"].__file__, "squares": squares,
    }
    atexit.register(print, "at exit")
    print(json.dumps(seen, sort_keys=True))
    raise ValueError("the final error")
"""


def logs(project, *words, **how):
    project.run("--popsize=2", "--round=1", "--seed=0", *words, **how)
    texts = [path.read_text() for path in sorted(project.out.glob("trials/*/log.txt"))]
    found = [text.replace(".work/0b", ".work/0a") for text in texts]  # a slot has two copies
    reasons = [row["reason"] for row in project.rows()]
    project.out.rename(project.path / f"out{len(words)}")
    return found, reasons


def test_the_script_sees_and_prints_the_same(project):
    project.whole_script(LOOKS_AROUND)
    project.write("extra/sitecustomize.py", "")
    how = {"status": 1, "env": {"PYTHONPATH": str(project.path / "extra")}}
    (warm, reasons), (cold, _) = logs(project, **how), logs(project, "--cold_start", **how)
    assert reasons == ["exit status 1"] * 2
    assert '"squares": [4, 9]' in warm[1] and "at exit" in warm[1] and "final error" in warm[1]
    for ours, theirs in zip(warm, cold, strict=True):
        # stdout and stderr may cut into each other's lines
        assert sorted(re.findall(r"\S", ours)) == sorted(re.findall(r"\S", theirs))
        assert json.loads(re.search(r'{"argv.*}', ours)[0]) == json.loads(
            re.search(r'{"argv.*}', theirs)[0]
        )


def test_imports_are_done_while_the_slot_trains(project):
    project.write("params.yaml", PARAMS)
    project.write("site/timm.py", f"open('{project.signals}/imports', 'a').write('i')")
    begins = f"open('{project.signals}/began', 'a').write('b')"
    project.write("train.py", f"import time, timm\n{begins}; time.sleep(1000)")
    search = project.start_run(env={"PYTHONPATH": str(project.path / "site")})
    project.wait_for("began")
    wait_until(lambda: (project.signals / "imports").read_text() == "ii")
    search.kill()
    wait_until(lambda: not project.processes())
    assert (project.signals / "began").read_text() == "b"


def test_an_import_that_fails_is_the_scripts_own_error(project):
    project.whole_script("from numpy import no_such_thing")
    assert 'train.py", line 1' in project.run("--popsize=1", "--round=1", status=1).stderr


def test_seeded_scores_are_identical_and_unseeded_numbers_differ(project):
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
        print(model.weight.sum().item() + random.random() + numpy.random.rand())
    """,
    )
    warm, _ = logs(project)
    project.run("--budget=1", "--cold_start")
    assert {log.split()[-1] for log in warm} == {project.rows()[0]["score"]}
    first, second = (re.search("drew (.*)", log)[1].split() for log in warm)
    assert all(a != b for a, b in zip(first, second, strict=True))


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
