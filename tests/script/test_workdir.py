"""The private copy as Python code sees it, with no write guard, as on macOS or an old kernel."""

import json
import os
import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from autoft.processes.environment import with_runtime
from autoft.script import workdir
from autoft.script.workdir import Project, WorkDir
from autoft.storage import code

FILES = ["top.bin", "data/a.jpg", "data/cat/1.jpg", "data/cat/deep/2.jpg", "ck/best.pt", "ck/x"]
NAMES = [*FILES, "data", "data/cat", "ck", "new", "ck/new", "data/cat/new", "ck/../top.bin"]
STEPS = {
    "write": "open(a, 'w').write('new')",
    "append": "open(a, 'a').write('more')",
    "update": "open(a, 'r+b').write(b'x')",
    "create": "open(a, 'x').close()",
    "descriptor": "os.write(os.open(a, os.O_WRONLY | os.O_CREAT), b'fd')",
    "truncate": "os.truncate(a, 1)",
    "remove": "os.path.isdir(a) or os.remove(a)",
    "rmtree": "shutil.rmtree(a)",
    "mkdir": "os.makedirs(a, exist_ok=True)",
    "move": "os.path.lexists(b) and os.path.isdir(a) or os.replace(a, b)",
    "copy": "shutil.copy2(a, b)",
    "link": "os.path.isfile(a) and (os.link(a, b), open(b, 'a').write('linked'))",
    "resolve": "Path(a).resolve().write_text('resolved')",
    "enter": "os.chdir(a); open('inside', 'w').close()",
}
RUNNER = """
import glob, json, os, shutil, sys
from pathlib import Path
home, failed = os.getcwd(), []
for step, a, b in json.loads(sys.argv[1]):
    try: exec(step)
    except OSError: failed.append(step)
    os.chdir(home)
walked = {os.path.join(top, n): Path(top, n).read_text() for top, _, ns in os.walk(".") for n in ns}
found = [sorted(map(str, Path().rglob("*"))), sorted(glob.glob("**", recursive=True))]
absolute = sorted(str(p.relative_to(sys.argv[2])) for p in Path(sys.argv[2]).rglob("*"))
print(json.dumps([failed, walked, found, absolute]))
"""
step = st.tuples(st.sampled_from(list(STEPS)), *[st.sampled_from(NAMES)] * 2, st.booleans())


def fill(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@settings(max_examples=20)
@example(steps=[("move", "top.bin", "ck", False), ("move", "data/a.jpg", "new", True)] * 2)
@example(steps=[("write", "new", "new", True), ("copy", "new", "ck/best.pt", True)] * 2)
@given(steps=st.lists(step, min_size=3, max_size=8))
def test_any_file_operations_go_as_in_a_plain_run_and_change_nothing(tmp_path_factory, steps):
    base = tmp_path_factory.mktemp("copy") / "a/b/c"
    plain, user = fill(base / "plain", FILES), fill(base / "user", FILES)
    before, out = contents(user), fill(base / "out", ["journal.jsonl"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workdir, "_COPIED_ENTRIES", 0)  # as in a project with much data
        work = WorkDir(Project(str(user), None, out), out / ".work/0").create()

    def run(home, cwd, env):
        words = [
            (STEPS[name], *(f"{home}/{path}" if absolute else path for path in paths))
            for name, *paths, absolute in steps
        ]
        command = [sys.executable, "-c", RUNNER, json.dumps(words), home]
        return json.loads(subprocess.check_output(command, cwd=cwd, env=env))

    assert run(user, work.cwd, with_runtime(os.environ) | work.variables) == run(plain, plain, None)
    assert contents(user) == before


def test_much_data_is_neither_copied_nor_linked_file_by_file(tmp_path):
    images = [f"data/{kind}/{n}.json" for kind in "abc" for n in range(1100)]
    user = fill(tmp_path / "a/b/c/user", ["train.py", "data/load.py", *images])
    out = user / "out"
    out.mkdir()
    code.freeze(code.read_project(str(user), None, out), out / "code/1")
    assert code.frozen_names(out / "code/1") == ["train.py", "data/load.py"]
    work = WorkDir(Project(str(user), None, out, out / "code/1"), out / ".work/0").create()
    assert sum(len(names) + len(folders) for _, folders, names in os.walk(work.cwd)) == 6
    assert len(os.listdir(f"{work.cwd}/data/a")) == 1100 and work.written() == []


def test_frozen_code_takes_no_secret_and_no_environment_along(tmp_path):
    kept = ["train.py", "token.py", "conf/model.yaml", "lib/a/b/net.py", "run.sh", "tokenizer.json"]
    secrets = [".env", "prod.env", "secrets.yaml", "hf_token.txt", "credentials.json", "id_rsa"]
    others = ["venv/pyvenv.cfg", "venv/lib/x.py", "old/journal.jsonl", "old/code/1/train.py"]
    fill(tmp_path, [*kept, *secrets, *others, "gcp.json", "net.pt"])
    (tmp_path / "gcp.json").write_text('{"k": "-----BEGIN PRIVATE KEY-----\\nabc"}')
    assert set(code.read_project(str(tmp_path), None, tmp_path / "out")) == set(kept)


def test_a_library_that_writes_from_compiled_code_gets_its_own_file(bench):
    body = f"""
        import h5py, numpy, sqlite3
        from safetensors.numpy import load_file, save_file
        for home in ("", {f"{bench.folder}/"!r}):
            save_file({{"w": numpy.ones(1) + len(home)}}, home + "big/net.safetensors")
            assert load_file(home + "big/net.safetensors")["w"] == 1 + len(home)
            h5py.File(home + "big/net.h5", "w").close()
            sqlite3.connect(home + "big/runs.db").execute(f"create table t{{len(home)}} (a)")
    """
    bench.argparse("'--lr'", body=body)
    fill(bench.folder / "big", ["net.safetensors", "net.h5", *map(str, range(400))])
    bench.write("big/runs.db", "")
    before = contents(bench.folder / "big")
    recipe = bench.detect({"lr": 1})
    bench.run(recipe, {"lr": 1})
    assert sorted(os.listdir(bench.collect(recipe))) == ["net.h5", "net.safetensors", "runs.db"]
    assert contents(bench.folder / "big") == before


def test_the_look_at_the_options_changes_nothing_anywhere(bench, tmp_path):
    far = fill(tmp_path / "elsewhere", ["old/a", "b"])
    fill(bench.folder, ["results.csv", "runs/best.pt"])
    start = f"""import os, shutil
shutil.rmtree({f"{far}/old"!r}); open({f"{far}/b"!r}, "w")
os.system("rm -rf runs/; echo x > results.csv")
"""
    bench.argparse("'--lr'")
    bench.write("train.py", start + (bench.folder / "train.py").read_text())
    before = contents(tmp_path)
    assert bench.detect({"lr": 1}).flags["lr"]["parser"] == "argparse"
    assert contents(tmp_path) == before
