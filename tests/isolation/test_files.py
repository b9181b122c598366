"""A search never harms the user's files."""

import os
import re
import shutil
import stat
import subprocess
import sys

import pytest
from support import PARAMS

TWO = "--popsize=2", "--round=1", "--evaluator=fulltrail"
LARGE = "mine" * 300_000  # too large to be copied ahead


@pytest.fixture
def users(project):
    """Files in the way, large and small, in folders that are linked as a whole."""
    for name in ("net.bin", "big/net.bin", "big/old/a", "gone/deep/b", "../beside/c"):
        project.write(name, LARGE)
    for number in range(400):
        project.write(f"big/{number}.jpg", "")
    project.write("results.csv", "mine\n")
    project.write("../disk/ck/best.bin", LARGE)
    (project.path / "linked").symlink_to(project.path.parent / "disk/ck")
    return project


def unchanged(project):
    return project.snapshot(project.path.parent)


def test_shells_and_compiled_code_write_into_the_trials_own_copy(users):
    users.script("""
        import ctypes
        libc = ctypes.CDLL(None)
        for name in ("net.bin", "big/net.bin", "linked/best.bin"):
            assert open(name).read(4) == "mine"
            libc.write(libc.open(name.encode(), os.O_WRONLY), str(trial).encode(), 1)
            assert open(name).read(4) == f"{trial}ine"
        subprocess.run(check=True, shell=True, args='''set -e
            echo $AUTOFT_TRIAL >> results.csv; cp results.csv ../beside/c
            rm -rf gone/ linked/; mv big/old big/older; truncate -s 1 big/older/a
            cd big; rm 1*.jpg; touch 2.jpg; echo new > new; ln net.bin hard; echo x >> hard
        ''')
        assert open("../beside/c").read() == f"mine\\n{trial}\\n" and not os.path.exists("gone")
        assert len(list(pathlib.Path().rglob("*.jpg"))) == 289
        print(x)
    """)
    before = unchanged(users)
    users.run(*TWO, "--workers=2")
    assert [row["state"] for row in users.rows()] == ["finished"] * 2
    assert unchanged(users) == before and not (users.out / ".work").exists()


def test_absolute_paths_lead_into_the_copy(users):
    users.write("lib/helper.py", "import pathlib\nHERE = pathlib.Path(__file__).resolve().parent")
    users.script("""
        home = os.environ["TEST_PROJECT"]
        sys.path.insert(0, home + "/lib")
        import helper
        assert not os.path.exists(helper.HERE / "made")
        (helper.HERE / "made").write_text("")
        open(home + "/big/net.bin", "w").write(str(x))
        assert open("big/net.bin").read() == str(x)
        subprocess.run(["cp", "big/net.bin", home + "/net.bin"], check=True)
        assert subprocess.check_output(["cat", home + "/net.bin"], text=True) == str(x)
        print(x)
    """)
    wrapper = f'cd "$TEST_PROJECT"; rm -r gone; {sys.executable} train.py "$@" | tee -a results.csv'
    users.write("run.sh", wrapper)
    before = unchanged(users)
    users.autoft("run", "sh run.sh", "--output_dir=out", *TWO)
    assert [row["state"] for row in users.rows()] == ["finished"] * 2
    assert unchanged(users) == before


def test_a_python_without_the_runtime_finds_the_same_files(users):
    users.write("big/old/deep/1.jpg", "")
    users.script("print(len(list(pathlib.Path().rglob('*.jpg'))))")
    users.write("run.sh", f'PYTHONPATH=. {sys.executable} train.py "$@"')
    users.autoft("run", "sh run.sh", "--output_dir=out", "--budget=1")
    assert float(users.rows()[0]["score"]) == 401


@pytest.mark.parametrize("path", ["notes", "."])
def test_a_shared_path_is_written_in_place(project, path):
    project.script("print(trial, file=open('notes/all', 'a')); print(x)")
    project.write("notes/all", "")
    project.run(*TWO, "--shared", path)
    assert (project.path / "notes/all").read_text() == "0\n1\n"


def test_an_output_folder_that_cannot_hold_links(project):
    project.script("open('net.pt', 'w').write(str(x)); print(x)")
    project.write(
        "site/sitecustomize.py",
        f"""
        import errno, os
        def symlink(target, link, *args, original=os.symlink):
            if str(link).startswith({str(project.out)!r}):
                raise OSError(errno.EOPNOTSUPP, "Operation not supported")
            original(target, link, *args)
        os.symlink = symlink
    """,
    )
    (temporary := project.path.with_name("tmp")).mkdir()
    env = {"PYTHONPATH": str(project.path / "site"), "TMPDIR": str(temporary)}
    project.run("--budget=1", env=env)
    assert (project.out / "best_model/net.pt").read_text() == "0.1"
    assert list(temporary.iterdir()) == []


def test_a_copy_of_the_data_is_safe_to_remove(users, needs):
    needs(shutil.which("rsync"), "rsync")
    users.script("""
        import glob, tempfile
        tar = "tar c big -C .. beside | tar x -C {}"
        for copy in ("cp -r ../beside big {}", tar, "rsync -a big ../beside {}"):
            for above in (None, "/tmp"):
                with tempfile.TemporaryDirectory(dir=above) as scratch:
                    subprocess.run(copy.format(scratch), shell=True, check=True)
                    assert len(glob.glob(scratch + "/big/*.jpg")) == 400
                    assert open(scratch + "/beside/c").read(4) == "mine"
                    assert not any(path.is_symlink() for path in pathlib.Path(scratch).rglob("*"))
        print(subprocess.check_output("find big -type f | wc -l", shell=True, text=True))
    """)
    before = unchanged(users)
    users.run("--budget=1")
    assert users.rows()[0]["score"] == "402.0" and unchanged(users) == before


@pytest.mark.parametrize("variable", ["WANDB_DIR", "HF_HOME", "HF_HUB_CACHE", "TRITON_CACHE_DIR"])
def test_a_model_that_is_saved_elsewhere_is_the_trials_own(users, variable):
    far = users.path.parent / "disk/ck"
    users.whole_script(f"""
        import argparse, os, shutil
        parser = argparse.ArgumentParser(); parser.add_argument("--x")
        x = parser.parse_args().x
        shutil.rmtree({str(far)!r}, ignore_errors=True); os.makedirs({str(far)!r}, exist_ok=True)
        print(x); open({str(far / "best.bin")!r}, "w").write(x)
    """)
    users.run("--budget=1", env={variable: str(far)})
    assert (far / "best.bin").read_text() == LARGE
    assert (users.out / "best_model/best.bin").read_text() == "0.1"


def test_a_data_folder_in_the_hubs_home_is_no_cache(project):
    mine = project.write("../disk/datasets/cats/train.csv", "mine")
    project.script(f"open({str(mine)!r}, 'w').close(); print(x)")
    project.run("--budget=1", env={"HF_HOME": str(mine.parents[2])})
    assert mine.read_text() == "mine"


def test_what_is_copied_for_the_model_stays_with_it(project):
    os.utime(project.write("base/vocab.txt", "a b"), (9, 9))
    project.script("import shutil; shutil.copytree('base', 'words'); print(x); open('net.pt', 'w')")
    project.run("--budget=1")
    assert (project.out / "best_model/words/vocab.txt").read_text() == "a b"


def test_git_sees_the_project_as_it_is_and_commits_only_for_the_trial(users):
    def git(*words, cwd=users.path):
        return subprocess.check_output(["git", *words], cwd=cwd, env=users.env, text=True)

    users.env |= {
        f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    users.script("""
        status = subprocess.check_output(["git", "status", "--porcelain"], text=True)
        assert status == " M results.csv\\n?? new/\\n", status
        subprocess.run("git add -A && git commit -qm result", shell=True, check=True)
        print(subprocess.check_output(["git", "rev-list", "--count", "HEAD"], text=True))
    """)
    tree = users.path.with_name("tree")
    git("init", "-q"), git("add", "-A"), git("commit", "-qm", "first")
    git("worktree", "add", "-q", str(tree))
    users.write("../tree/results.csv", "edited"), users.write("../tree/new/file", "")
    users.run(*TWO, cwd=tree)
    assert [row["score"] for row in users.rows(tree / "out")] == ["2.0"] * 2
    assert git("rev-list", "--count", "HEAD", cwd=tree) == "1\n"


def test_trials_share_no_temporary_file_and_leave_none(project):
    (temporary := project.path.with_name("tmp")).mkdir()
    (temporary / "staged").write_text("rows")
    project.script(f"""
        import tempfile
        names = [tempfile.gettempdir() + "/a", {str(temporary / "b")!r}]
        names += [os.path.expanduser("~/.cache/c"), "/dev/shm/autoft-test/d"]
        assert open(os.environ["TMPDIR"] + "/staged").read() == "rows"
        for name in names:
            os.makedirs(os.path.dirname(name), exist_ok=True); open(name, "x").write(str(x))
        touch(f"wrote {{trial}}"); wait_for("wrote 0"); wait_for("wrote 1")
        assert all(open(name).read() == str(x) for name in names)
        save(); print(x)
    """)
    home = project.write("../home/.profile", "").parent
    project.run(*TWO, "--workers=2", env={"TMPDIR": str(temporary), "HOME": str(home)})
    assert [row["state"] for row in project.rows()] == ["finished"] * 2
    assert os.listdir(temporary) == ["staged"] and not (home / ".cache/c").exists()
    assert not (project.out / "trials/0000/work").exists()
    assert not os.path.exists("/dev/shm/autoft-test")


def test_a_shell_makes_its_output_folder_and_cannot_write_beside_it(project):
    project.write(
        "run.sh",
        """
        set -e; folder=${1#*=}
        mkdir -p "$folder/last"; cd "$folder/last"; echo weights > net.pt
        echo x >> "$folder/../../../journal.jsonl" || echo 1
        """,
    )
    project.write("params.yaml", PARAMS)
    project.autoft("run", "bash run.sh", "--output_dir=out", "--budget=1", "--checkpoint_flag=to")
    assert next((project.out / "best_model").rglob("net.pt")).read_text() == "weights\n"
    assert "may not change" in (project.out / "trials/0000/log.txt").read_text()


def test_the_code_is_frozen_until_the_user_asks_for_the_new(project):
    project.write("pkg/value.py", "VALUE = 1")
    project.write("conf.yaml", "10")
    project.script("""
        touch("began"); wait_for("edited")
        from pkg.value import VALUE
        print(VALUE + int(open("conf.yaml").read()))
    """)
    search = project.start_run("--budget=2", "--evaluator=fulltrail")
    project.wait_for("began")
    project.write("pkg/value.py", "VALUE = 2")
    project.write("conf.yaml", "20")
    project.touch("edited")
    search.communicate()
    shown = " ".join(project.autoft("resume", "out", "--budget=3").stdout.split())
    assert "conf.yaml, pkg/value.py. Trials run the old version, out/code/1" in shown
    assert "out/code/2" in project.autoft("resume", "out", "--budget=4", "--new_code").stdout
    project.write("pkg/value.py", "VALUE = 3")
    project.autoft("resume", "out", "--budget=5")
    assert [float(row["score"]) for row in project.rows()] == [11, 11, 11, 22, 22]
    assert (project.out / "code/1/pkg/value.py").read_text() == "VALUE = 1"


def test_a_script_that_crashed_late_runs_as_fixed_on_resume(project):
    project.script("assert trial == 0; print(x)")
    project.run(*TWO)
    project.script("print(7)")
    assert "new version" in project.autoft("resume", "out", "--round=2").stdout
    assert [row["score"] for row in project.rows()] == ["0.1", "", "7.0", "7.0"]


def test_an_unseeded_script_draws_anew_in_each_trial_and_process(project):
    project.script("""
        import random
        os.path.exists("split.json")
        child = "import random; print(random.random())"
        assert len({subprocess.check_output([sys.executable, "-c", child]) for _ in "ab"}) == 2
        print(x + random.random())
    """)
    project.run("--n_trials=3", "--workers=2")
    assert len({round(float(row["score"]) - float(row["x"]), 9) for row in project.rows()}) == 3


def test_a_key_file_in_the_models_folder_stays_out_of_the_best_model(project):
    project.script("""
        save()
        open(os.environ["AUTOFT_TRIAL_DIR"] + "/model/kaggle.json", "w").write("{}")
        print(x)
    """)
    project.run("--n_trials=1")
    assert [path.name for path in (project.out / "best_model").iterdir()] == ["weights"]
    assert (project.out / "trials/0000/model/kaggle.json").exists()
    assert "Left out kaggle.json" in project.autoft("check", "train.py").stdout


def test_only_the_owner_can_read_a_secret(project):
    secret = "hf_" + "aB3" * 12
    project.whole_script(
        f"""
        import argparse, json, pickle
        KEY = {secret!r}
        parser = argparse.ArgumentParser()
        for name in ("--config", "--hub_token"): parser.add_argument(name)
        args = parser.parse_args()
        json.dump(vars(args), open("args.json", "w")); open("net.pt", "w").write("weights")
        pickle.dump(open(args.config).read().split()[-1], open("settings", "wb"))
        open(".env", "w").write("DOOR=open-sesame")
        print(args); print(1)
    """
    )
    project.write("c.yaml", f"x: 0.1\napi_key: {secret}\ndb_password: open-sesame")
    project.run("--budget=1", "--config_file=c.yaml", "--", "--hub_token", secret)
    files = [path for path in project.out.rglob("*") if path.is_file()]
    holders = [path for path in files if re.search(b"hf_aB3|open-sesame", path.read_bytes())]
    names = {path.name for path in holders}
    assert {"args.json", "journal.jsonl", "log.txt", "c.yaml", "settings", ".env"} <= names
    assert not (project.out / "best_model/.env").exists()
    assert [path for path in holders if path.stat().st_mode & 0o077] == []
    assert (project.out / "best_model/net.pt").stat().st_mode & stat.S_IRGRP


def test_files_that_people_pass_on_hold_no_credential_under_any_name(project):
    secrets = [
        "B024BE7LD/vJq81xLk",
        "9f8e7d6c5b4a",
        "Xk29dLq0vB7tRm4z",
        "purple-monkey-dish-washer",
    ]
    given = [
        *("--notify", f"https://hooks.example.org/services/{secrets[0]}"),
        *("--data", f"https://store.example.org/a.csv?sig={secrets[1]}&sv=2"),
        *(f"--lic={secrets[2]}", "--door", secrets[3], "--model", "distilbert-base-uncased"),
    ]
    project.script("assert trial != 1, sys.argv; print(x)")
    shown = project.run(*TWO, "--", *given).stdout
    for name in ("report.html", "config.json", "log_file.txt", "trials.csv"):
        shown += (project.out / name).read_text()
    assert [secret for secret in secrets if secret in shown] == []
    assert "https://hooks.example.org/***" in shown and "distilbert-base-uncased" in shown
    whole = project.out / "retrain.txt"
    assert all(s in whole.read_text() for s in secrets) and not whole.stat().st_mode & 0o077


def test_a_vanished_output_folder_ends_the_search_with_its_cause(project):
    project.script("if trial == 1: touch('began'); wait_for('gone')\nprint(x)", PARAMS)
    search = project.start_run("--budget=9")
    project.wait_for("began")
    shutil.rmtree(project.out.rename(project.path / "moved"), ignore_errors=True)
    project.touch("gone")
    stderr = search.communicate()[1]
    assert search.returncode == 1 and "was removed, moved or unmounted" in stderr
    assert len(project.launches()) == 2 and "Traceback" not in stderr


def test_no_space_on_another_disk_is_that_trials_failure(project):
    project.script("if trial == 1: open('/dev/full', 'wb', 0).write(b'x')\nprint(x)")
    project.run("--popsize=3", "--round=1")
    assert [row["state"] for row in project.rows()] == ["finished", "failed", "finished"]


def test_the_first_trial_shows_that_the_disk_will_not_last(project):
    size = shutil.disk_usage(project.path).free // 4
    project.script(f"open(folder.parent / 'sparse.log', 'w').truncate({size}); print(x)")
    assert "The disk may not last" in project.run("--popsize=3", "--round=1").stdout
