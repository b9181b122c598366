"""What a search costs beyond its trainings, beside xargs and Optuna in the same run.

python -m benchmarks.overhead [short] [imports] [forks] [start] [scale] [files]
"""

import contextlib
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

AUTOFT = str(Path(sys.executable).with_name("autoft"))
NAMES = "abcd"
PARAMS = "param_list:\n" + "".join(
    f"- {{name: {name}, type: float, init_value: 0.5, greater_than: 0, lower_than: 1}}\n"
    for name in NAMES
)
SCRIPT = """\
import argparse, os, time
{imports}
parser = argparse.ArgumentParser()
for name in "abcd":
    parser.add_argument("--" + name, type=float, default=0.5)
parser.add_argument("--checkpoint_dir")
args = parser.parse_args()
began = time.time()
time.sleep({seconds})
os.makedirs(args.checkpoint_dir)
with open(os.path.join(args.checkpoint_dir, "weights"), "w") as file:
    file.write(repr(args))
with open(os.environ["SPANS"], "a") as file:
    print(os.environ.get("CUDA_VISIBLE_DEVICES"), began, time.time(), file=file)
print(-sum((getattr(args, name) - 0.3) ** 2 for name in "abcd"))
"""
OPTUNA = """\
import subprocess, sys, optuna
optuna.logging.set_verbosity(optuna.logging.ERROR)
def objective(trial):
    flags = [f"--{name}={trial.suggest_float(name, 0, 1)}" for name in "abcd"]
    command = [sys.executable, "train.py", f"--checkpoint_dir=out/{trial.number}", *flags]
    return float(subprocess.check_output(command).split()[-1])
optuna.create_study(direction="maximize").optimize(objective, int(sys.argv[1]), n_jobs=2)
"""


def timed(command: list[str], stdin: str = "") -> tuple[float, float]:
    """Seconds, and the peak megabytes of the largest process."""
    began = time.perf_counter()
    env = os.environ | {"CUDA_VISIBLE_DEVICES": "0,1"}
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=env, text=True
    )
    with process.stdin as pipe:
        pipe.write(stdin)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, command
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def cpu_seconds(command: list[str]) -> float:
    """Of all its processes."""
    before = sum(os.times()[2:4])
    timed(command)
    return sum(os.times()[2:4]) - before


def contest(trials: int, tools: str = "xargs optuna autoft") -> dict[str, tuple[float, float]]:
    commands = {
        "xargs": ["xargs", "-P2", "-I{}", sys.executable, "train.py", "--checkpoint_dir=out/{}"],
        "optuna": [sys.executable, "-c", OPTUNA, str(trials)],
        "autoft": [AUTOFT, "run", "train.py", "--output_dir=out", f"--round={trials // 5}"],
    }
    results = {}
    for name in tools.split():
        shutil.rmtree("out", ignore_errors=True)
        Path(os.environ["SPANS"]).write_text("")
        results[name] = timed(
            commands[name], "\n".join(map(str, range(trials))) * (name == "xargs")
        )
        seconds = results[name][0]
        print(f"  {name:8}{seconds:8.2f} s {seconds / results['xargs'][0]:6.3f} x xargs")
    return results


def print_gaps() -> None:
    spans = sorted(
        (gpu, float(a), float(b))
        for gpu, a, b in map(str.split, Path(os.environ["SPANS"]).read_text().splitlines())
    )
    gaps = [b[1] - a[2] for a, b in itertools.pairwise(spans) if a[0] == b[0]]
    print(f"  autoft's gaps: median {statistics.median(gaps):.3f} s, longest {max(gaps):.3f} s")


def short() -> None:
    print("40 trials of 1 s")
    Path("train.py").write_text(SCRIPT.format(imports="", seconds=1))
    contest(40)
    print_gaps()


def imports() -> None:
    print("20 trials that import transformers' Trainer, then wait 10 s")
    line = "from transformers import Trainer"
    Path("train.py").write_text(SCRIPT.format(imports=line, seconds=10))
    timed([sys.executable, "-c", line])  # so that the first tool does not pay for a cold disk
    contest(20)
    print_gaps()


def forks() -> None:
    print("CPU time of a further trial, beside that of the script's imports")
    for line in ("import torch", "import torch, torch._dynamo", "from transformers import Trainer"):
        Path("train.py").write_text(SCRIPT.format(imports=line, seconds=0))
        alone = cpu_seconds([sys.executable, "-c", f"{line}; import os; os._exit(0)"])
        totals, counts = [], []
        for trials in (10, 50):
            shutil.rmtree("out", ignore_errors=True)
            Path(os.environ["SPANS"]).write_text("")
            words = ["--output_dir=out", f"--round={trials // 5}"]
            totals.append(cpu_seconds([AUTOFT, "run", "train.py", *words]))
            counts.append(len(Path(os.environ["SPANS"]).read_text().splitlines()))
        further = (totals[1] - totals[0]) / (counts[1] - counts[0])
        print(f"  {line:34}{alone:5.2f} s, a trial {further:5.2f} s {further / alone:5.2f} x")


def start() -> None:
    print("start-up, the median of 40")
    commands = {
        "bare interpreter": [sys.executable, "-c", "pass"],
        "import autoft": [sys.executable, "-c", "import autoft"],
        "autoft --help": [AUTOFT, "--help"],
        "autoft run --help": [AUTOFT, "run", "--help"],
    }
    runs = [[timed(command)[0] for command in commands.values()] for _ in range(40)]
    medians = [statistics.median(column) for column in zip(*runs, strict=True)]
    for name, seconds in zip(commands, medians, strict=True):
        print(f"  {name:20}{seconds * 1000:6.1f} ms {seconds / medians[0]:5.2f} x")


def scale() -> None:
    Path("train.py").write_text(SCRIPT.format(imports="", seconds=0))
    for trials, tools in (
        (100, "xargs optuna autoft"),
        (500, "xargs optuna autoft"),
        (5000, "xargs autoft"),
    ):
        print(f"{trials} trials that end at once")
        seconds, megabytes = contest(trials, tools)["autoft"]
        again, _ = timed([AUTOFT, "resume", "out", f"--round={trials // 5 + 1}"])
        print(f"  autoft: {1000 * seconds / trials:.1f} ms a trial, {megabytes:.0f} MB")
        print(f"  resumed for 5 more trials in {again:.2f} s")


def files() -> None:
    print("6 trials that import numpy and take 1 s, in a project with few files and with many")
    Path("train.py").write_text(SCRIPT.format(imports="import numpy", seconds=1))
    for count in (10, 100_000):
        for number in range(count):
            path = Path(f"data/train/{number % 100}/{number}.jpg")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        for how in ([], ["--cold_start"]):
            shutil.rmtree("out", ignore_errors=True)
            Path(os.environ["SPANS"]).write_text("")
            began, words = time.time(), ["--output_dir=out", "--popsize=6", "--round=1", *how]
            cpu = cpu_seconds([AUTOFT, "run", "train.py", *words])
            first = Path(os.environ["SPANS"]).read_text().split()[1]
            print(f"  {count} files", *how, f"first training after {float(first) - began:.2f} s")
            print(f"  CPU time of the whole search: {cpu:.2f} s")
            print_gaps()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (short, imports, forks, start, scale, files)}
    for name in sys.argv[1:] or parts:
        with (
            tempfile.TemporaryDirectory() as folder,
            tempfile.NamedTemporaryFile(dir="/dev/shm", prefix="cuda.") as spans,
        ):
            os.environ["SPANS"] = spans.name  # trials share the names of the GPU's driver
            os.mkdir(f"{folder}/project")
            with contextlib.chdir(f"{folder}/project"):
                Path("params.yaml").write_text(PARAMS)
                parts[name]()
