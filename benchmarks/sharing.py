"""The same trainings of a small network on GPU 0, with --trials_per_gpu 1 and auto.

python -m benchmarks.sharing [TRIALS [SECONDS of one training alone]]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from autoft.storage.journal import read_record

PARAMS = "param_list:\n- {name: lr, type: float, init_value: 0.001, min: 0.0001, max: 0.003}\n"
SCRIPT = """\
import argparse, time
import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.001)
parser.add_argument("--steps", type=int, default=100, help="in each of 10 epochs")
args = parser.parse_args()
torch.set_num_threads(1)
torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
layers = [m for _ in range(16) for m in (nn.Linear(64, 64), nn.LayerNorm(64), nn.GELU())]
net = nn.Sequential(*layers, nn.Linear(64, 1)).to(device)
inputs = torch.randn(1024, 64, device=device)
targets = inputs[:, :4].sum(1, keepdim=True).sin()
optimizer = torch.optim.AdamW(net.parameters(), args.lr)
for epoch in range(1, 11):
    began = time.monotonic()
    net.train()
    for _ in range(args.steps):
        batch = torch.randint(768, (32,), device=device)
        optimizer.zero_grad()
        (net(inputs[batch]) - targets[batch]).square().mean().backward()
        optimizer.step()
    with torch.no_grad():
        loss = (net.eval()(inputs[768:]) - targets[768:]).square().mean().item()
    print(f"epoch {epoch}/10 val_loss {loss}")
print("steps a second:", args.steps / (time.monotonic() - began))
"""


def run(folder: Path, *words: str) -> str:
    command = [sys.executable, *words]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def main(trials: int = 6, seconds: int = 6) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, took = Path(name), {}
        (folder / "params.yaml").write_text(PARAMS)
        (folder / "train.py").write_text(SCRIPT)
        rate = float(run(folder, "train.py", "--steps=30").split()[-1])
        print(f"{trials} trainings of about {seconds} s, at {rate:.0f} steps a second alone")
        search = ["-m", "autoft", "run", "train.py", "--gpu=0", "--metric=val_loss", "--seed=0"]
        search += ["--tuning_strategy=random", "--evaluator=fulltrail", f"--n_trials={trials}"]
        steps = f"--steps={max(round(rate * seconds / 10), 1)}"
        for count in ("1", "auto"):
            began = time.monotonic()
            options = f"--trials_per_gpu={count}", f"--output_dir=out-{count}"
            shown = run(folder, *search, *options, "--", steps)
            took[count] = time.monotonic() - began
            results = read_record(folder / f"out-{count}").history.results
            charged = [trial.seconds for trial in results if trial.state == "finished"]
            print(
                f"--trials_per_gpu {count:5}{took[count]:6.1f} s, {took['1'] / took[count]:.2f} "
                f"times as fast; {len(charged)} finished, charged",
                *(f"{each:.1f}" for each in charged),
                "s",
                flush=True,
            )
            for line in shown.splitlines():
                if line.startswith("GPU 0"):
                    print(" ", line, flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
