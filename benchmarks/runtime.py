"""What the runtime inside a trial costs: python -m benchmarks.runtime

Runs with and without it take turns, and the figures are medians of the script's own CPU time.
"""

import io
import os
import statistics
import sys
import tempfile
from pathlib import Path

from autoft.core.job import Job
from autoft.core.recipe import Recipe
from autoft.metrics import Observer
from autoft.processes.tree import Tree
from autoft.runtime import hook

START_UP = """
import argparse, time
parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.1)
parser.parse_args().lr
print("seconds", time.process_time())
"""
# Each step does a little real work, and then spins until it has taken 10 ms.
TRAINING = """
import time, torch
model = torch.nn.Sequential(*(torch.nn.Linear(32, 32) for _ in range(8)))
optimizer = torch.optim.AdamW(model.parameters())
began = time.process_time()
for step in range(1, 501):
    due = time.process_time() + 0.010
    optimizer.zero_grad()
    model(torch.randn(8, 32)).pow(2).mean().backward()
    while time.process_time() < due:
        pass
    optimizer.step()
    if step % 100 == 0:
        model.eval()
        print("val_loss", 1 / step)
        torch.save(model.state_dict(), "model.pt")
        model.train()
print("seconds", time.process_time() - began)
"""


def seconds(script: str, folder: Path, observed: bool) -> float:
    (folder / "train.py").write_text(script)
    env = {**os.environ, "OMP_NUM_THREADS": "1"}
    if observed:
        job = Job(0, "", {"lr": 0.1}, metric="val_loss", mode="min")
        observer = Observer(job, Recipe(str(folder), []), folder, io.BytesIO())
        env |= {**observer.variables(), "PYTHONPATH": os.path.dirname(hook.__file__)}
    _, output, _ = Tree([sys.executable, "train.py"], cwd=folder, env=env).drain()
    return float(output.split(b"seconds ")[1].split()[0])


def compare(script: str, runs: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        pairs = [[seconds(script, Path(folder), on) for on in (False, True)] for _ in range(runs)]
    plain, observed = map(statistics.median, zip(*pairs, strict=True))
    return plain, observed


if __name__ == "__main__":
    plain, observed = compare(START_UP, 21)
    print(f"start-up: {1000 * (observed - plain):.0f} ms more than {1000 * plain:.0f} ms")
    plain, observed = compare(TRAINING, 3)
    print(f"500 steps of 10 ms: {observed / plain:.3f} times {plain:.2f} s")
