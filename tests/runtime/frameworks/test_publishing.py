"""Trials change nothing on the Hub, and each has one run of its own in W&B and MLflow."""

import http.server
import json
import sqlite3
import threading

import pytest

pytestmark = pytest.mark.usefixtures("quick_imports")
STOPPED_SECOND = """
if trial == 1:
    os.kill(os.getppid(), signal.SIGTERM); time.sleep(1000)  # the supervisor stops the trial
print("acc", x)
"""
TWO = "--popsize=2", "--round=1", "--cold_start", "--metric=acc"


def test_no_request_reaches_the_hub_and_the_retrain_command_still_pushes(project):
    requests = []

    class Hub(http.server.BaseHTTPRequestHandler):
        def parse_request(self):
            requests.append(self.raw_requestline)
            return super().parse_request()

    project.whole_script("""
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--x"); parser.add_argument("--push_to_hub", action="store_true")
        args = parser.parse_args()
        from huggingface_hub import HfApi, create_repo, delete_repo, upload_file
        repo = create_repo("me/net", exist_ok=True).repo_id
        job = HfApi().upload_folder(repo_id=repo, folder_path=".", run_as_future=True)
        assert job.result().commit_url
        upload_file(path_or_fileobj=b"", path_in_repo="a", repo_id=repo); delete_repo(repo)
        print(args.x)
    """)
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_OFFLINE": "0"}
        shown = project.run("--budget=1", "--cold_start", "--", "--push_to_hub", env=env).stdout
        hub.shutdown()
    assert requests == [] and "trials do not push" in shown
    assert "train.py --push_to_hub" in shown.rpartition("trials do not push")[2]


def test_each_trial_has_a_wandb_run_and_a_stopped_ones_is_closed(project):
    project.script(
        """
import wandb
run = wandb.init(name="net", id="fixed")
finish = run.finish
run.finish = lambda: (finish(), touch(f"closed{trial}"))
(signals / f"run{trial}").write_text(json.dumps([run.name, run.group, run.id]))
"""
        + STOPPED_SECOND
    )
    before = project.snapshot()
    project.run(*TWO, env={"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"})
    runs = [json.loads((project.signals / f"run{trial}").read_text()) for trial in (0, 1)]
    names, groups, ids = zip(*runs, strict=True)
    assert names == ("net-trial-0", "net-trial-1") and len(set(groups)) == 1 and len(set(ids)) == 2
    assert (project.signals / "closed1").exists() and project.snapshot() == before
    assert len(list(project.out.glob("trials/*/wandb/offline-run-*"))) == 2


def test_each_trial_has_an_mlflow_run_in_one_store(project):
    project.script(
        """
import mlflow
mlflow.set_tracking_uri("sqlite:///runs.db")
mlflow.start_run(run_name="net"); mlflow.log_text("text", f"{trial}.txt")
"""
        + STOPPED_SECOND
    )
    project.write("runs.db", "")
    project.run(*TWO, "--shared=runs.db", env={"MLFLOW_DISABLE_TELEMETRY": "true"})
    store = sqlite3.connect(project.path / "runs.db")
    runs = store.execute("select name, status from runs order by name").fetchall()
    assert runs == [("net-trial-0", "FINISHED"), ("net-trial-1", "KILLED")]
    assert len(store.execute("select * from tags where key = 'autoft.search'").fetchall()) == 2
    assert len(list(project.out.glob("mlflow/mlruns/*/*/artifacts/*.txt"))) == 2


def test_a_new_mlflow_store_is_made_in_the_output_folder(project):
    project.script("import mlflow as m; m.set_tracking_uri('file:logs'); m.start_run(); print(x)")
    before = project.snapshot()
    env = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}
    project.run("--budget=1", "--cold_start", env=env)
    assert project.snapshot() == before and list(project.out.glob("mlflow/logs/0/*/meta.yaml"))
