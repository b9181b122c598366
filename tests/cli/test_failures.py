import os
import shlex
import subprocess
import sys

import pytest
from support import AUTOFT


def test_each_failure_has_its_reason_and_no_score(project):
    project.script("""
        if trial == 1: print(9); raise RuntimeError("CUDA out of memory. Tried to allocate 2 GiB")
        if trial == 2: print(9); os.kill(os.getpid(), signal.SIGKILL)
        if trial == 3: print("No space left on device: '/scratch'"); sys.exit(3)
        if trial == 4: print(9); print("done")
        if trial == 5: print("nan")
        if trial == 6: print("inf")
        if trial in (0, 7): save(); print(x)
    """)
    project.run("--popsize=8", "--round=1")
    rows = project.rows()
    reasons = ["out of memory", "signal SIGKILL", "exit status 3", "no score", "NaN", "NaN"]
    for row, reason in zip(rows[1:7], reasons, strict=True):
        assert (row["state"], row["score"], row["reason"][: len(reason)]) == ("failed", "", reason)
    assert rows[7]["state"] == "finished"


def test_a_broken_script_ends_the_search_with_its_error_and_resumes_once_mended(project):
    project.script("import missing_package")
    assert "missing_package" in project.run("--budget=6", status=1).stderr
    assert len(project.rows()) == 5
    project.script()
    assert "has changed" in project.autoft("resume", "out").stdout
    assert [row["state"] for row in project.rows()] == ["finished"] * 6


def test_the_summary_says_why_no_model_could_be_continued(project):
    project.script("assert 'model_path' not in flags, 'wrong shapes'; save(); print(x)")
    shown = project.run("--evaluator=populationbased", "--popsize=1", "--round=3").stdout
    assert "continued a model failed. Trial 1: exit status 1: AssertionError: wrong shapes" in shown


def test_a_broken_gpu_is_retired(project):
    project.script("""
        if gpu == "0": sys.exit("CUDA error: unknown error")
        if trial == 1: wait_for(folder.parents[2] / "controls/0/log.txt")
        save(); print(x)
    """)
    done = project.run("--gpu=0,1", "--popsize=6", "--round=1", env={"CUDA_VISIBLE_DEVICES": "0,1"})
    assert "GPU 0 takes no more trials" in done.stdout
    assert [(row["state"], row["gpu"]) for row in project.rows()] == [("finished", "1")] * 6


def test_floods_of_output_cost_little_memory(project):
    project.script("""
        floods = [b"x" * 2**20, os.urandom(2**20), b"step 1 loss 0.5\\n" * 2**16]
        for flood in floods:
            for _ in range(100): sys.stdout.buffer.write(flood)
        print("\\nval_acc=0.5")
    """)
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = project.run(
        "--budget=1", "--metric=val_acc", prefix=[sys.executable, "-c", measure, *AUTOFT]
    )
    assert int(done.stdout.split()[-1]) < 150_000
    assert project.rows()[0]["score"] == "0.5"
    log = project.out / "trials/0000/log.txt"
    assert log.stat().st_size > 300 * 2**20
    log.unlink()


@pytest.fixture
def small_disk(project, needs):
    disk = project.signals / "disk"
    disk.mkdir()
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "small", disk])
    needs(mounted.returncode == 0, "the right to mount a small disk")
    yield disk
    subprocess.run(["umount", "-l", disk], check=True)


@pytest.mark.parametrize("victim", ["the script", "the log", "best_model"])
def test_a_full_disk_ends_the_search_and_it_resumes_with_room(project, small_disk, victim):
    project.script(f"""
        filling, victim = trial == 2 and not touched("filled"), {victim!r}
        if victim != "the script": save("w" * 500_000)
        if filling:
            touch("filled")
            while 'published", "trial": 1' not in open(folder.parents[2] / "journal.jsonl").read():
                time.sleep(0.01)
            time.sleep(0.3)
            room = os.statvfs(folder.parent)
            spare = 200_000 if victim == "best_model" else 0
            filler = bytes(room.f_bavail * room.f_frsize - spare)
            open(signals / "disk/filler", "wb", 0).write(filler)
        if victim == "the script": save("w" * 500_000)
        if victim == "the log": print("chatter " * 10_000)
        print(trial)
    """)
    line = ["run", "train.py", f"--output_dir={small_disk}/out", "--budget=4", "--resume"]
    done = project.autoft(*line, status=1)
    assert "disk is full" in done.stderr and "Traceback" not in done.stderr
    assert (small_disk / "out/best_model/weights").stat().st_size == 500_000
    os.remove(small_disk / "filler")
    project.autoft(*line)
    assert [row["state"] for row in project.rows(small_disk / "out")] == ["finished"] * 4
    assert [seen["trial"] for seen in project.launches()].count(1) == 1


def test_a_script_that_crashed_above_its_parser_is_learnt_again_on_resume(project):
    project.whole_script(
        """
        import argparse, missing_package
        parser = argparse.ArgumentParser()
        parser.add_argument("--x", type=float)
        parser.add_argument("--output_dir")
        print(parser.parse_args().x)
    """,
    )
    project.run("--popsize=2", "--round=1", status=1)
    project.write("missing_package.py", "")
    project.autoft("resume", "out")
    assert [row["state"] for row in project.rows()] == ["finished"] * 2


def test_the_scripts_own_error_is_found_behind_torchruns(project):
    project.script("raise RuntimeError('CUDA out of memory')")
    command = f"{shlex.quote(sys.executable)} -m torch.distributed.run --nproc_per_node 2 train.py"
    done = project.autoft("run", command, "--output_dir=out", "--popsize=1", "--round=1", status=1)
    assert project.rows()[0]["reason"] == "out of memory"
    assert "ChildFailedError" not in done.stderr


def test_no_part_of_a_secret_survives_in_a_long_line(project):
    project.script("sys.exit('word ' * 57 + flags['hub_token'] + ' word' * 99)")
    done = project.run("--popsize=1", "--round=1", "hub_token", "secret" * 5, status=1)
    assert "word word" in done.stderr and "secretsecret" not in done.stderr


def test_a_broken_tensorboard_does_not_end_the_search(project):
    project.script()
    project.write("site/tensorboard/__init__.py", "raise TypeError('another protobuf')")
    done = project.run("--budget=3", env={"PYTHONPATH": str(project.path / "site")})
    assert done.stdout.count("another protobuf") == 1 and len(project.rows()) == 3
