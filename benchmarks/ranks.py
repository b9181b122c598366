"""What MPI costs. `transfer` needs root, for network namespaces. `limit` takes 40 minutes.

python -m benchmarks.ranks [busy] [idle] [transfer] [limit]
"""

import contextlib
import math
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.hosts import mpiexec, two_hosts
from benchmarks.simulation import simulate

RUN = [sys.executable, "-m", "autoft", "run", "train.py", "--shared=."]
SPACE = [dict(name=name, type="float", greater_than=0, lower_than=1) for name in "abcdef"]
HEAD = """\
import os, random, sys, time
flags = dict(word[2:].split("=", 1) for word in sys.argv[1:])
trial, folder = int(os.environ["AUTOFT_TRIAL"]), flags["checkpoint_dir"]
"""


def busy_share(spans: list[tuple[float, float]], slots: int) -> float:
    """From the first start to the last."""
    first, last = min(span[0] for span in spans), max(span[0] for span in spans)
    return sum(min(end, last) - began for began, end in spans) / (slots * (last - first))


def ranks_of(launcher: subprocess.Popen) -> list[psutil.Process]:
    found = []
    for process in psutil.Process(launcher.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [process] * (process.cmdline()[: len(RUN)] == RUN)
    return found


def busy() -> None:
    Path("train.py").write_text(
        HEAD + "began = time.time(); time.sleep(random.Random(trial).uniform(2, 8))\n"
        "print(began, time.time(), file=open('spans', 'a')); print(flags['a'])"
    )
    subprocess.run(mpiexec("-n", "8", *RUN, "--round=16"), check=True, stdout=subprocess.DEVNULL)
    lines = Path("spans").read_text().splitlines()
    share = busy_share([(float(began), float(end)) for began, end in map(str.split, lines)], 8)
    print(f"8 ranks, {len(lines)} trials of 2 to 8 s: slots busy {share:.1%}")


def idle() -> None:
    Path("train.py").write_text(HEAD + "open('began', 'w'); time.sleep(28); print(1)")
    job = subprocess.Popen(mpiexec("-n", "3", *RUN, "--budget=1"), stdout=subprocess.DEVNULL)
    while not Path("began").exists():
        time.sleep(0.1)
    time.sleep(5)
    ranks = ranks_of(job)
    before = [sum(rank.cpu_times()[:2]) for rank in ranks]
    time.sleep(20)
    shares = [(sum(r.cpu_times()[:2]) - b) / 20 for r, b in zip(ranks, before, strict=True)]
    print("share of a core that each waiting rank takes:", *(f"{share:.2%}" for share in shares))
    assert job.wait() == 0


def transfer() -> None:
    Path("train.py").write_text(
        HEAD + "far = os.uname().nodename == 'far'; os.mkdir(folder)\n"
        "with open(folder + '/weights', 'wb') as file:\n"
        "    for _ in range(2560 * far): file.write(bytes(2**20))\n"
        "print(int(far))"
    )
    peaks: dict[int, int] = {}
    with two_hosts(Path("disk").absolute(), Path("far").absolute()) as launcher:
        line = [*launcher, *RUN, "--output_dir=disk/out", "--budget=2"]
        job, began = subprocess.Popen(line, stdout=subprocess.DEVNULL), time.monotonic()
        while job.poll() is None:
            with contextlib.suppress(OSError, IndexError, psutil.Error):
                for rank in ranks_of(job):
                    status = Path(f"/proc/{rank.pid}/status").read_text()
                    peaks[rank.pid] = int(status.split("VmHWM:")[1].split()[0])
            time.sleep(0.05)
    size = Path("disk/out/best_model/weights").stat().st_size / 2**30
    print(
        f"a search whose {size} GiB winner crossed hosts took {time.monotonic() - began:.0f} s; "
        f"the largest rank peaked at {max(peaks.values()) / 1024:.0f} MB"
    )


def limit() -> None:
    def train(job, *_):
        rng = random.Random(job.trial)
        quality = math.exp(-sum((value - 0.3) ** 2 for value in job.params.values()))
        curve = [quality * (step / 10) ** 0.5 + rng.gauss(0, 0.005) for step in range(1, 11)]
        return 600 * rng.uniform(0.8, 1.2), curve

    print("ten-minute trainings with ten reports, rank 0's CPU time on the clock, for 30 minutes")
    for gpus in (64, 256, 1024, 2048, 4096):
        _, backend, _ = simulate({"param_list": SPACE}, train, gpus, charge=True, budget="30m")
        share = busy_share(backend.spans, gpus)
        print(f"  {gpus:5} GPUs: {len(backend.spans):6} trials, slots busy {share:.1%}")
        if share < 0.95:
            break


if __name__ == "__main__":
    parts = {part.__name__: part for part in (busy, idle, transfer, limit)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path("params.yaml").write_text(f"param_list: {SPACE}")
            parts[name]()
