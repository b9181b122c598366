"""The digits demo under autoft's default and under Optuna, for the same wall time.

python -m benchmarks.versus --seconds 60 --seeds 5 [-- ARGS for the script]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import autoft
from autoft.storage.paramfile import read_params

DEMO = Path(__file__).resolve().parent.parent / "examples/digits"
TUNERS = ("autoft", "optuna default", "optuna gp")


def with_autoft(seed: int, given: argparse.Namespace, out: str) -> list[float]:
    command = [sys.executable, "-m", "autoft", "run", DEMO / "finetune.py"]
    command += ["--param_file", DEMO / "params.yaml", "--output_dir", out, f"--seed={seed}"]
    command += [f"--budget={given.seconds}s", "--workers=2", "--trials_per_gpu=2"]
    subprocess.run([*command, "--", *given.args], check=True, stdout=subprocess.DEVNULL)
    return [trial["score"] for trial in autoft.load(out).trials if trial["state"] == "finished"]


def with_optuna(sampler: str, seed: int, given: argparse.Namespace, out: str) -> list[float]:
    """With its default pruner, and the same ranges and first trial. Its imports are free."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space, scores = read_params(DEMO / "params.yaml").space, []
    make = optuna.samplers.GPSampler if sampler == "gp" else optuna.samplers.TPESampler
    study = optuna.create_study(direction="maximize", sampler=make(seed=seed))
    study.enqueue_trial(space.initial)

    def objective(trial: optuna.Trial) -> float:
        command = [sys.executable, "-u", DEMO / "finetune.py", *given.args]
        for p in space.params:
            suggest = trial.suggest_int if p.type == "int" else trial.suggest_float
            command.append(f"--{p.name}={suggest(p.name, p.low, p.high, step=p.step, log=p.log)}")
        command.append(f"--checkpoint_dir={out}/{trial.number}")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as training:
            for epoch, line in enumerate(training.stdout):
                trial.report(score := float(line.split()[-1]), epoch)
                if trial.should_prune():
                    training.terminate()
                    raise optuna.TrialPruned
        if time.monotonic() <= deadline:
            scores.append(score)
        return score

    deadline = time.monotonic() + given.seconds
    study.optimize(objective, timeout=given.seconds, n_jobs=2)
    return scores


def play(given: argparse.Namespace, match: tuple[str, int]) -> list[float]:
    (tool, *words), seed = match[0].split(), match[1]
    with tempfile.TemporaryDirectory() as out:
        if tool == "autoft":
            return with_autoft(seed, given, out)
        return with_optuna(words[0], seed, given, out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=1, help="searches at once; 4 cores for each")
    parser.add_argument("args", nargs="*")
    given = parser.parse_args()
    matches = [(tuner, seed) for seed in range(given.seeds) for tuner in TUNERS]
    with ProcessPoolExecutor(given.jobs) as pool:
        results = list(pool.map(partial(play, given), matches))
    for index, tuner in enumerate(TUNERS):
        own = results[index :: len(TUNERS)]
        bests = [max(scores) for scores in own]
        print(
            f"{tuner:20} best accuracy {statistics.fmean(bests):.4f} {bests}, "
            f"{statistics.fmean(map(len, own)):.1f} finished trials"
        )
