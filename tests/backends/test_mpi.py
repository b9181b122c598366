"""Runs under whichever MPI is installed beside the interpreter."""

import os
import shutil
import signal
import sys

import pytest
from support import AUTOFT, wait_until

from benchmarks.hosts import mpiexec, two_hosts

CURVE = """
for epoch in range(1, 7):
    print(f"epoch {epoch}/6 val_acc={x * epoch / 6}"); time.sleep(0.1)
save()
"""
CHAIN = """
before = float(open(flags["model_path"] + "/weights").read()) if "epochs" in flags else 0
save(repr(before + x)); (folder / "deep").mkdir(); (folder / "deep/empty").touch(0o755)
os.utime(folder / "deep/empty", (7, 7))
if "epochs" in flags: assert os.path.getmtime(flags["model_path"] + "/deep/empty") == 7
(folder / "big").write_bytes(bytes([trial]) * 9_000_000)
time.sleep(0.3); print("from", os.uname().nodename); print(before + x)
"""


def ranks(count, *program):
    return {"prefix": mpiexec("-n", str(count), *(program or AUTOFT))}


def rank_process(project, rank):
    names = ("PMI_RANK", "OMPI_COMM_WORLD_RANK")
    return next(p for p in project.processes() if str(rank) in map(p.environ().get, names))


@pytest.fixture
def hosts(project, needs):
    needs(os.geteuid() == 0 and shutil.which("ip"), "root and iproute2, for network namespaces")
    with two_hosts(project.path / "disk", project.path / "far disk") as launcher:
        yield {"prefix": [*launcher, *AUTOFT]}


def test_ranks_share_the_work_and_stops_cross_them(project):
    project.script(CURVE)
    words = ["--metric=val_acc", "--budget=12", "--seed=1", "--tuning_strategy=random"]
    done = project.run(*words, **ranks(3))  # gp proposes too few poor trials to be sure of a stop
    rows = project.rows()
    assert {row["rank"] for row in rows} == {"0", "1", "2"}
    assert any(row["state"] == "stopped" and row["rank"] != "0" for row in rows)
    assert done.stdout.count("Tuning") == 1 and "\x1b" not in done.stdout
    summary = (project.out / "log_file.txt").read_text()
    assert "./best_model on rank 0 ." in summary and "saved_params_dir\trank\t" in summary
    for seen in project.launches():
        assert not [name for name in seen["env"] if name.startswith(("PMI", "OMPI_", "HYDI_"))]


def test_ranks_of_one_host_share_out_its_gpus_and_all_get_the_result(project):
    project.script("""
        with open(signals / f"busy{gpu}", "x"): time.sleep(0.2)
        os.remove(signals / f"busy{gpu}")
        save(str(len(os.sched_getaffinity(0)))); print(x)
    """)
    project.write(
        "search.py",
        """
        import autoft
        from mpi4py import MPI
        result = autoft.run("train.py", gpu="0,1", popsize=4, round=2, output_dir="out",
                            tuning_strategy="pshe2", evaluator="fulltrail")
        open(f"result{MPI.COMM_WORLD.rank}", "w").write(repr((result, result.trials)))
    """,
    )
    project.autoft("search.py", env={"CUDA_VISIBLE_DEVICES": "0,1"}, **ranks(3, sys.executable))
    rows = project.rows()
    assert {(r["state"], r["rank"], r["gpu"]) for r in rows} == {("finished", n, n) for n in "01"}
    assert len({(project.path / f"result{rank}").read_text() for rank in range(3)}) == 1
    assert (project.out / "best_model/weights").read_text() == str(len(os.sched_getaffinity(0)))


@pytest.mark.parametrize("victim", ["launcher", "rank 0", "rank 1"])
def test_a_loss_leaves_nothing_running_and_resumes_alone(project, victim):
    project.script("""
        if trial > 1 and not touched("again"): touch(f"hung{trial}"); time.sleep(1000)
        save(); print(x)
    """)
    job = project.start_run("--budget=5", **ranks(2))
    wait_until(lambda: len(list(project.signals.glob("hung*"))) == 2)
    (job if victim == "launcher" else rank_process(project, victim[-1])).kill()
    wait_until(lambda: not project.processes())
    assert not project.events("closed")
    project.touch("again")
    project.autoft("resume", "out")
    assert sorted(seen["trial"] for seen in project.launches()) == [0, 1, 2, 2, 3, 3, 4]
    assert [row["state"] for row in project.rows()] == ["finished"] * 5


def test_a_signal_to_one_rank_interrupts_them_all(project):
    project.script("touch(f'hung{trial}'); time.sleep(1000)")
    job = project.start_run(**ranks(2))
    project.wait_for("hung0", "hung1")
    rank_process(project, 1).send_signal(signal.SIGTERM)
    assert "autoft resume out" in "".join(job.communicate(timeout=100))
    assert job.returncode == 130


def test_an_error_on_one_rank_ends_all_and_names_its_host(project):
    project.script()
    line = [*AUTOFT, "run", "train.py", "--gpu=1", "--output_dir=out"]
    words = ["-n", "1", *line, ":", "-n", "1", "env", "CUDA_VISIBLE_DEVICES=0", *line]
    done = project.autoft(prefix=mpiexec(*words), status=2, env={"CUDA_VISIBLE_DEVICES": "0,1"})
    assert done.stderr.count(f"on {os.uname().nodename} (rank 1): --gpu 1") == 1
    assert not project.out.exists()


def test_without_mpi4py_or_with_another_launcher_nothing_runs(project):
    project.script()
    project.write("hidden/mpi4py.py", "raise ImportError('not installed')")
    done = project.run(status=None, env={"PYTHONPATH": str(project.path / "hidden")}, **ranks(2))
    assert done.returncode and "[mpi] extra" in done.stderr
    other = {"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "1"}
    assert "mismatched" in project.run(status=2, env=other).stderr
    assert not project.out.exists()


def test_logs_parents_and_the_best_model_cross_private_disks(project, hosts):
    project.script(CHAIN)
    line = ["--evaluator=populationbased", "--popsize=4", "--round=4", "--max_to_keep=1"]
    project.autoft("run", "train.py", "--output_dir=disk/out", *line, **hosts)
    out = project.path / "disk/out"
    rows = project.rows(out)
    assert [row["state"] for row in rows] == ["finished"] * 16
    assert any(row["rank"] == "1" for row in rows[4:])
    for row in rows[4:]:
        assert float(row["score"]) == float(rows[int(row["parent"])]["score"]) + float(row["x"])
    for row in rows:
        log = (out / f"trials/{int(row['trial']):04d}/log.txt").read_text()
        assert log.endswith(f"{row['score']}\n") and ("from far" in log) == (row["rank"] == "1")
    best = max(rows, key=lambda row: float(row["score"]))
    assert (out / "best_model/big").read_bytes() == bytes([int(best["trial"])]) * 9_000_000
    assert os.access(out / "best_model/deep/empty", os.X_OK)
    assert not list((project.path / "far disk").iterdir())


def test_the_winner_survives_the_loss_of_its_host(project, hosts):
    project.script("""
        if trial > 1 and not touched("again"):
            print("still going"); touch(f"hung{trial}"); time.sleep(1000)
        save(os.uname().nodename); print(int(os.uname().nodename == "far"))
    """)
    out = project.path / "disk/out"
    job = project.start("run", "train.py", "--output_dir=disk/out", "--budget=5", **hosts)
    wait_until(lambda: len(project.events("ended", out)) == 2)
    wait_until(
        lambda: sum("still going" in log.read_text() for log in out.glob("trials/*/log.txt")) == 2
    )
    rank_process(project, 1).kill()
    job.communicate(timeout=100)
    wait_until(lambda: not project.processes())
    shutil.rmtree(project.path / "far disk")
    project.touch("again")
    project.autoft("resume", "disk/out", **ranks(3))
    assert (out / "best_model/weights").read_text() == "far"
    assert len(project.rows(out)) == 5


def test_a_script_that_a_host_lacks_names_the_host(project, hosts):
    project.script()
    shutil.copy(project.path / "train.py", project.path / "disk")
    done = project.autoft("run", "disk/train.py", status=2, **hosts)
    assert "on far (rank 1)" in done.stderr and not project.launches()


def test_repeats_and_their_evaluations_cross_hosts(project, hosts):
    project.script("save(repr(x + int(flags['fold']))); time.sleep(0.3)")
    project.write("eval.py", "import sys; print('acc', open(sys.argv[1] + '/weights').read())")
    command = f"{sys.executable} eval.py {{model}}"
    words = ["--metric=acc", "--repeat=fold=0,1,2", "--eval", command, "--test", command]
    shown = project.autoft(
        "run",
        "train.py",
        "--output_dir=disk/out",
        "--n_trials=2",
        "--evaluator=fulltrail",
        *words,
        **hosts,
    ).stdout
    out = project.path / "disk/out"
    best = max(float(row["x"]) for row in project.rows(out))
    models = [float(file.read_text()) for file in sorted(out.glob("best_model/fold=*/weights"))]
    assert (
        models == [best, best + 1, best + 2] and "Test score of your starting values: 1.1 " in shown
    )
