"""Each wall alone, a machine with no guard, and what a GPU's driver needs of the walls."""

import os
import shutil
import subprocess
import sys

import pytest

from autoft.backends.local import driver
from autoft.core.errors import AutoftError
from autoft.isolation import landlock
from autoft.isolation.guard import WITHOUT_LANDLOCK
from autoft.isolation.project import Project
from autoft.isolation.workdir import WorkDir
from autoft.processes.tree import run_briefly

NO_GUARD = [
    sys.executable,
    "-c",
    "import sys; from autoft.isolation import guard; guard.is_possible = lambda: False\n"
    "from autoft.cli.main import main; sys.exit(main())",
]
HARM = 'echo x > "$0/a"; rm "$0/b"; mv "$0/c" "$0/d"; truncate -s 0 "$0/c"; mkdir "$0/e"; ls "$0"'
DRIVER = """
#include <fcntl.h>
#include <stdlib.h>
int cuInit(int flags) { return open(getenv("NEEDED"), O_WRONLY) < 0 ? 304 : 0; }
"""


@pytest.mark.parametrize("wall", ["the guard", "Landlock"])
def test_each_wall_holds_by_itself(project, needs, wall):
    needs(landlock.version(), "Landlock")
    for name in "abc":
        far = project.write(f"../far/{name}", "mine").parent
    project.out.mkdir()
    users = Project(str(project.path), None, [project.out], guarded=wall == "the guard")
    work, before = WorkDir(users, project.out / ".work/0").create(), project.snapshot(far)
    env = os.environ | work.variables | ({WITHOUT_LANDLOCK: "1"} if wall == "the guard" else {})
    listed = run_briefly(["sh", "-c", HARM, str(far)], cwd=work.cwd, env=env, seconds=60)[1]
    work.remove()
    assert project.snapshot(far) == before
    assert listed.split() == ([b"a", b"c", b"d", b"e"] if users.guarded else [b"a", b"b", b"c"])


def test_a_grandchild_can_do_what_cuda_and_data_loaders_need(project):
    project.write(
        "needs.py",
        """
        import multiprocessing.connection, multiprocessing.shared_memory, os, pty, threading
        def name_thread():
            for process in (os.getpid(), "self"):
                path = f"/proc/{process}/task/{threading.get_native_id()}/comm"
                os.write(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), b"cuda")
            print(open("/proc/thread-self/comm").read().strip())
        thread = threading.Thread(target=name_thread); thread.start(); thread.join()
        os.write(os.open("/dev/zero", os.O_RDWR), b"x"); pty.openpty()
        with open(f"/proc/self/fd/{os.memfd_create('cuda')}", "w") as file: file.write("x")
        multiprocessing.shared_memory.SharedMemory(create=True, size=9).unlink()
        with multiprocessing.connection.Listener() as listener:
            multiprocessing.connection.Client(listener.address).close()
        assert os.listdir("/sys/devices")
        """,
    )
    project.script("""
        said = subprocess.check_output(["sh", "-c", f"{sys.executable} -I needs.py; exit $?"])
        print(int(said.strip() == b"cuda"))
    """)
    project.run("--budget=1")
    assert project.rows()[0]["score"] == "1.0"


def test_the_wall_at_which_the_driver_fails_is_named(tmp_path, monkeypatch, needs):
    needs(shutil.which("cc"), "a C compiler")
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(build, input=DRIVER, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv("NEEDED", "/proc/self/comm")
    driver.start_and_check("0")

    os.mkfifo(pipe := tmp_path / "a pipe that is not shared")
    monkeypatch.setenv("NEEDED", str(pipe))
    with open(pipe, "r+b", 0), pytest.raises(AutoftError, match=r"behind the guard.*304"):
        driver.start_and_check("0")


def test_with_no_guard_the_project_is_copied_whole(project):
    project.write("data/rows", "mine")
    project.script("""
        subprocess.run("test -f data/rows -a ! -L data && rm -r data/", shell=True, check=True)
        try: os.system("rm -r " + os.environ["TEST_PROJECT"].rpartition("/")[0] + "/far")
        except PermissionError as error: print(error); print(x)
    """)
    project.write("../far/rows", "mine")
    before = project.snapshot(project.path.parent)
    project.run("--budget=1", prefix=NO_GUARD)
    assert project.snapshot(project.path.parent) == before
    assert "add --shared /" in (project.out / "trials/0000/log.txt").read_text()


@pytest.mark.parametrize("obstacle", ["large", "linked"])
def test_with_no_guard_data_that_cannot_be_copied_must_be_shared(project, obstacle):
    project.script("print(len(os.listdir('data')))")
    if obstacle == "large":
        os.truncate(project.write("data/rows", ""), 1 << 30)
    else:
        (project.path / "data").symlink_to(project.write("../far/rows", "").parent)
    assert "add --shared data" in project.run("--budget=1", prefix=NO_GUARD, status=2).stderr
    project.run("--budget=1", "--shared=data", prefix=NO_GUARD)
    assert project.rows()[0]["score"] == "1.0"
