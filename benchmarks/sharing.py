"""The digits demo with 1, 2 and 4 trials on one GPU.

python -m benchmarks.sharing [ARGS for the script]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

DEMO = Path(__file__).resolve().parent.parent / "examples/digits"

if __name__ == "__main__":
    seconds = {}
    for options in ("1 --cold_start", "1", "2", "4"):
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "autoft", "run", DEMO / "finetune.py", "--gpu=0"]
            command += ["--param_file", DEMO / "params.yaml", "--output_dir", out, "--seed=0"]
            command += ["--tuning_strategy=random", "--evaluator=fulltrail", "--budget=12"]
            command += ["--trials_per_gpu", *options.split(), "--", *sys.argv[1:]]
            began = time.monotonic()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            seconds[options] = time.monotonic() - began
        ratio = seconds[options] / seconds["1 --cold_start"]
        print(f"--trials_per_gpu {options:15}{seconds[options]:6.1f} s {ratio:5.2f} x", flush=True)
