"""A Trainer fine-tune under autoft and under `Trainer.hyperparameter_search`, for the same time.

WORDNET=/usr/share/wordnet/data.noun python -m benchmarks.versus FOLDER

The three tuners of a seed run side by side on one core, so other load slows them alike.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import autoft

HERE = Path(__file__).resolve().parent
TUNERS = ("autoft", "default", "asha")  # the last two are Optuna's pruners


def start(tuner: str, seed: int, seconds: int, folder: Path) -> subprocess.Popen:
    if tuner == "autoft":
        command = ["-m", "autoft", "run", "finetune.py", "--param_file=params.yaml"]
        command += [f"--output_dir={folder}", f"--seed={seed}", f"--budget={seconds}s"]
    else:
        command = ["with_optuna.py", tuner, str(seed), str(folder)]
    with folder.with_suffix(".log").open("w") as log:
        return subprocess.Popen(
            [sys.executable, *command], cwd=HERE, stdout=log, stderr=log, start_new_session=True
        )


def finished_scores(tuner: str, folder: Path) -> list[float]:
    if tuner == "autoft":
        return [row["score"] for row in autoft.load(folder).trials if row["state"] == "finished"]
    return [float(word) for word in (folder / "results").read_text().split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the searches' output")
    parser.add_argument("--seconds", type=int, default=440)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ["OMP_NUM_THREADS"] = "1"
    args.folder.mkdir(parents=True)

    bests = {tuner: [] for tuner in TUNERS}
    for seed in range(args.seeds):
        folders = {tuner: args.folder.resolve() / f"{tuner}_{seed}" for tuner in TUNERS}
        searches = [start(tuner, seed, args.seconds, folders[tuner]) for tuner in TUNERS]
        time.sleep(args.seconds)
        for search in searches[1:]:  # autoft ends by itself
            search.terminate()
        for tuner, search in zip(TUNERS, searches, strict=True):
            search.wait()
            scores = finished_scores(tuner, folders[tuner])
            bests[tuner].append(max(scores))
            print(f"seed {seed} {tuner:8} best {max(scores):.4f} of {len(scores)}", flush=True)
    for tuner, scores in bests.items():
        print(f"{tuner:8} {statistics.fmean(scores):.4f} ({min(scores):.4f} to {max(scores):.4f})")


if __name__ == "__main__":
    main()
