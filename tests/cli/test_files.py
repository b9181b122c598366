"""A search never harms the user's files."""

import http.server
import io
import shutil
import stat
import sys
import tarfile
import threading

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
    files = project.snapshot(project.path.parent)
    return {path: data for path, data in files.items() if project.signals not in path.parents}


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


def test_absolute_paths_lead_into_the_copy_or_are_refused(users):
    users.write("lib/helper.py", "import pathlib\nHERE = pathlib.Path(__file__).resolve().parent")
    users.script("""
        home = os.environ["TEST_PROJECT"]
        sys.path.insert(0, home + "/lib")
        import helper
        assert not os.path.exists(helper.HERE / "made")
        (helper.HERE / "made").write_text("")
        open(home + "/big/net.bin", "w").write(str(x))
        assert open("big/net.bin").read() == str(x)
        assert subprocess.run(["cp", "results.csv", home + "/net.bin"]).returncode
        print(x)
    """)
    wrapper = f'cd "$TEST_PROJECT"; rm -r gone; {sys.executable} train.py "$@" | tee -a results.csv'
    users.write("run.sh", wrapper)
    before = unchanged(users)
    users.autoft("run", "sh run.sh", "--output_dir=out", *TWO)
    assert [row["state"] for row in users.rows()] == ["finished"] * 2
    assert unchanged(users) == before
    assert "may not change your" in (users.out / "trials/0000/log.txt").read_text()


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
    env = {"PYTHONPATH": str(project.path / "site"), "TMPDIR": str(project.signals)}
    project.run("--budget=1", env=env)
    assert (project.out / "best_model/net.pt").read_text() == "0.1"
    assert [path.name for path in project.signals.iterdir()] == ["launches.jsonl"]


@pytest.fixture
def server():
    """Serves one archive on loopback, and counts the requests."""
    archive, requests = io.BytesIO(), []
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(__file__, "set/rows")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(archive.getvalue())))
            self.end_headers()
            self.wfile.write(archive.getvalue())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}/", requests
        httpd.shutdown()


@pytest.mark.parametrize(
    "fetch",
    [
        "urlretrieve(url, 'data/a.tar'); shutil.unpack_archive('data/a.tar', 'data')",
        "open('data/a.tar', 'wb').write(urlopen(url).read()); os.system('tar xf data/*r -C data')",
    ],
)
def test_a_download_is_fetched_once_but_what_is_made_from_it_is_private(project, server, fetch):
    url, requests = server
    project.script(f"""
        import shutil
        from urllib.request import urlopen, urlretrieve
        url = {url!r}
        if not os.path.exists("data"):
            os.mkdir("data"); {fetch}
            open("data/labels", "w").write("a b")
        if not os.path.exists("data/features"):
            open("data/features", "w").write(str(x))
        assert open("data/set/rows").read() and open("data/labels").read()
        save(); print(open("data/features").read())
    """)
    before = project.snapshot()
    project.run("--popsize=3", "--round=1", env={"no_proxy": "127.0.0.1"})
    assert len(requests) == 1 and project.snapshot() == before
    assert all(float(row["score"]) == float(row["x"]) for row in project.rows())
    assert [path.name for path in (project.out / "best_model").iterdir()] == ["weights"]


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


def test_only_the_owner_can_read_a_secret(project):
    secret = "hf_" + "aB3" * 12
    project.whole_script(
        f"""
        import argparse, json
        KEY = {secret!r}
        parser = argparse.ArgumentParser()
        for name in ("--config", "--hub_token"): parser.add_argument(name)
        args = parser.parse_args()
        json.dump(vars(args), open("args.json", "w")); open("net.pt", "w").write("weights")
        print(args); print(1)
    """
    )
    project.write("c.yaml", f"x: 0.1\napi_key: {secret}")
    project.run("--budget=1", "--config_file=c.yaml", "--", "--hub_token", secret)
    files = [path for path in project.out.rglob("*") if path.is_file()]
    holders = [path for path in files if secret.encode() in path.read_bytes()]
    assert {"args.json", "journal.jsonl", "log.txt", "c.yaml"} <= {path.name for path in holders}
    assert [path for path in holders if path.stat().st_mode & 0o077] == []
    assert (project.out / "best_model/net.pt").stat().st_mode & stat.S_IRGRP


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
    project.script(f"open(folder.parent / 'sparse', 'w').truncate({size}); print(x)")
    assert "The disk may not last" in project.run("--popsize=3", "--round=1").stdout
