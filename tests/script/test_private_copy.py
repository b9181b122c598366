"""What a trial's copy holds, and what the look at a script's options may change."""

import os

import pytest

from autoft.isolation.project import Project
from autoft.isolation.workdir import WorkDir
from autoft.storage import code


def fill(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_much_data_is_neither_copied_nor_linked_file_by_file(tmp_path):
    images = [f"data/{kind}/{n}.json" for kind in "abc" for n in range(1100)]
    user = fill(tmp_path / "a/b/c/user", ["train.py", "data/load.py", *images])
    out = user / "out"
    out.mkdir()
    code.freeze(code.read_project(str(user), None, out), out / "code/1")
    assert code.frozen_names(out / "code/1") == ["train.py", "data/load.py"]
    work = WorkDir(Project(str(user), None, [out], out / "code/1"), out / ".work/0").create()
    assert sum(len(names) + len(folders) for _, folders, names in os.walk(work.cwd)) == 6
    assert len(os.listdir(f"{work.cwd}/data/a")) == 1100 and work.written() == []
    work.remove()


def test_frozen_code_takes_no_secret_and_no_environment_along(tmp_path):
    kept = ["train.py", "token.py", "conf/model.yaml", "lib/a/b/net.py", "run.sh", "tokenizer.json"]
    secrets = [".env", "prod.env", "secrets.yaml", "hf_token.txt", "credentials.json", "id_rsa"]
    others = ["venv/pyvenv.cfg", "venv/lib/x.py", "old/journal.jsonl", "old/code/1/train.py"]
    fill(tmp_path, [*kept, *secrets, *others, "gcp.json", "net.pt"])
    (tmp_path / "gcp.json").write_text('{"k": "-----BEGIN PRIVATE KEY-----\\nabc"}')
    assert set(code.read_project(str(tmp_path), None, tmp_path / "out")) == set(kept)


@pytest.mark.parametrize("guarded", [True, False])
def test_a_library_that_writes_from_compiled_code_gets_its_own_file(bench, guarded):
    bench.guarded = guarded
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
