"""A Trainer fine-tune under `Trainer.hyperparameter_search`, and under autoft for half the time.

WORDNET=/usr/share/wordnet/data.noun python -m benchmarks.versus FOLDER

Each search has one core, and as many seeds run at once as the cores allow. All share one GPU.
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
PRUNERS = ("default", "asha")  # Optuna's
TUNERS = ("autoft", *PRUNERS)


def start(tuner: str, seed: int, seconds: int, folder: Path, core: int) -> subprocess.Popen:
    if tuner == "autoft":
        command = ["-m", "autoft", "run", "finetune.py", "--param_file=params.yaml", "--gpu=0"]
        command += [f"--output_dir={folder}", f"--seed={seed}", f"--budget={seconds // 2}s"]
        command += ["--trials_per_gpu=1"]
    else:
        command = ["with_optuna.py", tuner, str(seed), str(folder)]
    with folder.with_suffix(".log").open("w") as log:
        search = subprocess.Popen([sys.executable, *command], cwd=HERE, stdout=log, stderr=log)
    os.sched_setaffinity(search.pid, {core})
    return search


def finished_scores(tuner: str, folder: Path, by: float) -> list[float]:
    if tuner == "autoft":
        return [row["score"] for row in autoft.load(folder).trials if row["state"] == "finished"]
    results = [line.split() for line in (folder / "results").read_text().splitlines()]
    return [float(score) for at, score in results if float(at) <= by]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the searches' output")
    parser.add_argument("--seconds", type=int, default=300, help="Optuna's")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    args.folder.mkdir(parents=True)
    cores = sorted(os.sched_getaffinity(0))
    at_once = max(len(cores) // len(TUNERS), 1)

    bests: dict[str, list[float]] = {}
    for first in range(0, args.seeds, at_once):
        seeds = range(first, min(first + at_once, args.seeds))
        folders = {(t, s): args.folder.resolve() / f"{t}_{s}" for s in seeds for t in TUNERS}
        began = time.time()
        searches = {
            key: start(*key, args.seconds, folder, cores[index % len(cores)])
            for index, (key, folder) in enumerate(folders.items())
        }
        time.sleep(args.seconds)
        for (tuner, seed), search in searches.items():
            if tuner in PRUNERS:  # autoft ends by itself
                search.terminate()
            search.wait()
            for seconds in [args.seconds // 2, args.seconds][: 1 + (tuner in PRUNERS)]:
                scores = finished_scores(tuner, folders[tuner, seed], began + seconds)
                name = f"{tuner} in {seconds} s"
                bests.setdefault(name, []).append(max(scores))
                print(f"seed {seed}, {name}: {max(scores):.4f} of {len(scores)}", flush=True)
    for name, scores in bests.items():
        error = statistics.pstdev(scores) / max(len(scores) - 1, 1) ** 0.5
        print(f"{name}: {statistics.fmean(scores):.4f} +- {error:.4f}")


if __name__ == "__main__":
    main()
