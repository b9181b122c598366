"""Kills searches at random instants, and counts what was lost.

python -m benchmarks.faults --kills 200
"""

import argparse
import csv
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

HARMS = (
    "trials lost",
    "trials rerun",
    "broken best_model",
    "broken summaries",
    "processes left",
    "user's files changed",
    "copies left",
)
EVALUATORS = ("earlystop", "fulltrail", "populationbased")
TRIALS, SHARDS = 24, 12

PARAMS = """\
metric: val_acc
param_list:
- {name: x, type: float, init_value: 0.1, greater_than: 0, lower_than: 1}
"""
SCRIPT = f"""\
import os, sys, time
flags = dict(word[2:].split("=", 1) for word in sys.argv[1:])
trial, score = os.environ["AUTOFT_TRIAL"], float(flags["x"])
with open(os.environ["FAULT_BENCHMARK"] + "/launches", "a") as file:
    print(trial, file=file)
assert open("data/results.csv").read() == "mine"
os.system("echo trial >> data/results.csv; rm -r ck/")
if not os.fork():  # a daemon
    os.setsid()
    os.fork() or time.sleep(1000)
    os._exit(0)
if "model_path" in flags:
    score += float(open(flags["model_path"] + "/{SHARDS - 1}").readline())
for epoch in range(1, 5):
    print(f"epoch {{epoch}}/4 val_acc={{score * epoch / 4}}")
    time.sleep(0.02)
folder = flags["checkpoint_dir"] if int(trial) % 2 else "ck"
os.mkdir(folder)
for shard in range({SHARDS}):
    with open(f"{{folder}}/{{shard}}", "w") as file:
        file.write(f"{{score}}\\n" + "w" * 200_000 + "end")
"""
USERS_FILES = {"params.yaml": PARAMS, "train.py": SCRIPT, "data/results.csv": "mine"}
USERS_FILES |= {f"ck/{shard}": "mine" * 300_000 for shard in range(2)}


class Victim:
    """One search, and all that was ever seen of it."""

    def __init__(self, folder: Path, evaluator: str, seed: int, counts: Counter[str]) -> None:
        self.folder, self.project, self.counts = folder, folder / "project", counts
        self.out = self.project / "out"
        self.command = [sys.executable, "-m", "autoft", "run", "train.py", "--output_dir=out"]
        self.command += ["--resume", "--workers=2", "--max_to_keep=2", f"--evaluator={evaluator}"]
        self.command += ["--popsize=4", f"--round={TRIALS // 4}", f"--seed={seed}"]
        self.command += [f"--shared={folder / 'launches'}"]
        self.scores: dict[str, float] = {}
        self.launches_when_finished: dict[str, int] = {}
        for name, text in USERS_FILES.items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(text)
        (folder / "launches").touch()
        self.temporary = folder / "tmp"
        self.temporary.mkdir()

    def run(self, kill_after: float | None) -> bool:
        """Whether it was killed before its end."""
        env = os.environ | {"FAULT_BENCHMARK": str(self.folder), "TMPDIR": str(self.temporary)}
        search = subprocess.Popen(
            self.command, cwd=self.project, env=env, stdout=subprocess.DEVNULL
        )
        try:
            assert search.wait(kill_after) == 0
        except subprocess.TimeoutExpired:
            search.kill()
        killed = search.wait() != 0
        self._count_survivors()
        self._inspect(over=not killed)
        return killed

    def _count_survivors(self) -> None:
        deadline = time.monotonic() + 10
        while True:
            left = []
            for process in psutil.process_iter():
                with suppress(psutil.Error):
                    left += [process] * (
                        process.environ().get("FAULT_BENCHMARK") == str(self.folder)
                    )
            if not left or time.monotonic() > deadline:
                break
            time.sleep(0.02)
        self.counts["processes left"] += len(left)
        for process in left:
            process.kill()

    def _inspect(self, over: bool) -> None:
        launches = Counter((self.folder / "launches").read_text().split())
        rerun = [t for t, count in self.launches_when_finished.items() if launches[t] > count]
        self.counts["trials rerun"] += len(rerun)
        journal = self.out / "journal.jsonl"
        lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
        ended = [event for event in map(json.loads, lines) if event.get("state") == "finished"]
        journaled = {str(event["trial"]): event["score"] for event in ended}
        rows = self._rows()
        shown = {row["trial"]: float(row["score"]) for row in rows if row["state"] == "finished"}
        self.scores = journaled | shown | self.scores
        kept = shown if over else journaled
        self.counts["trials lost"] += sum(kept.get(t) != score for t, score in self.scores.items())
        self.launches_when_finished = {trial: launches[trial] for trial in self.scores}
        right = [max(self.scores.values())] if over else [None, *self.scores.values()]
        self.counts["broken best_model"] += self._best_model() not in right
        files = (path for path in self.project.rglob("*") if self.out not in path.parents)
        found = {str(f.relative_to(self.project)): f.read_text() for f in files if f.is_file()}
        self.counts["user's files changed"] += found != USERS_FILES
        if over:
            self.counts["copies left"] += (self.out / ".work").exists() or any(
                self.temporary.iterdir()
            )
            self.counts["trials lost"] += TRIALS - sum(row["state"] != "failed" for row in rows)

    def _rows(self) -> list[dict[str, str]]:
        for name in ("log_file.txt", "trials.csv", "best_params.yaml"):
            if (self.out / name).exists() and not (self.out / name).read_text().endswith("\n"):
                self.counts["broken summaries"] += 1
        if not (self.out / "trials.csv").exists():
            return []
        return list(csv.DictReader((self.out / "trials.csv").read_text("utf-8-sig").splitlines()))

    def _best_model(self) -> float | str | None:
        """The score written into it."""
        if not (self.out / "best_model").exists():
            return None
        shards = [path.read_text() for path in (self.out / "best_model").iterdir()]
        whole = len(shards) == SHARDS and len(set(shards)) == 1 and shards[0].endswith("end")
        return float(shards[0].split()[0]) if whole else "broken"


def measure(kills: int, seed: int) -> Counter[str]:
    rng, counts = random.Random(seed), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        Victim(Path(folder), "fulltrail", seed, Counter()).run(None)
        whole_search = time.monotonic() - began
    evaluators = itertools.cycle(EVALUATORS)
    while counts["kills"] < kills:
        evaluator = next(evaluators)
        quota = min(counts["kills"] + max(min(kills // len(EVALUATORS), 8), 1), kills)
        with tempfile.TemporaryDirectory() as folder:
            victim = Victim(Path(folder), evaluator, rng.randrange(1000), counts)
            while victim.run(rng.uniform(0, whole_search / 2) if counts["kills"] < quota else None):
                counts.update(["kills", f"kills under {evaluator}"])
        print(dict(counts), file=sys.stderr)
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    found = measure(given.kills, given.seed)
    for name in ["kills", *(f"kills under {name}" for name in EVALUATORS), *HARMS]:
        print(f"{name:30}{found[name]}")
