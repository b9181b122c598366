"""A user's folder, in which tests run the real command."""

import csv
import json
import os
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil

from autoft.runtime.isolation.policy import DRIVERS_MEMORY

ROOT = Path(__file__).resolve().parent.parent
AUTOFT = [sys.executable, "-m", "autoft"]

PARAMS = """\
param_list:
- {name: x, type: float, init_value: 0.1, greater_than: 0, lower_than: 1}
"""

# What test scripts begin with. Each launch leaves a line in launches.jsonl. A trial's writes to any
# disk are private, so scripts talk to the test through memory that is left to the GPU's driver.
PREAMBLE = """\
import json, os, pathlib, signal, subprocess, sys, time
flags = dict(word[2:].split("=", 1) for word in sys.argv[1:] if "=" in word)
x, trial = float(flags.get("x", 0)), int(os.environ.get("AUTOFT_TRIAL", -1))
gpu = os.environ.get("CUDA_VISIBLE_DEVICES")
folder = pathlib.Path(flags["checkpoint_dir"])
signals = pathlib.Path(os.environ["TEST_SIGNALS"])
with open(signals / "launches.jsonl", "a") as file:
    seen = {"argv": sys.argv[1:], "env": dict(os.environ), "fresh": not folder.exists()}
    file.write(json.dumps({"trial": trial, "flags": flags, "gpu": gpu, **seen}) + "\\n")
def save(text=None):
    folder.mkdir(exist_ok=True)
    (folder / "weights").write_text(repr(x) if text is None else text)
def touched(name):
    return (signals / name).exists()
def wait_for(name):
    while not touched(name):
        time.sleep(0.01)
def touch(name):
    (signals / name).touch()
"""


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def signals_of(path):
    return Path(f"{DRIVERS_MEMORY}.autoft-tests-{os.getpid()}{path}")


class Project:
    def __init__(self, path):
        self.path = path
        self.out = path / "out"
        dropped = ("PYTHONUNBUFFERED", "CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
        self.env = {name: value for name, value in os.environ.items() if name not in dropped}
        self.env["TEST_PROJECT"] = str(path)
        self.signals = signals_of(path)
        self.signals.mkdir(parents=True, exist_ok=True)
        self.env["TEST_SIGNALS"] = str(self.signals)
        self._started = []

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def script(self, body="save(); print(x)", params=PARAMS):
        self.whole_script(PREAMBLE + textwrap.dedent(body), params)

    def whole_script(self, text, params=PARAMS):
        self.write("params.yaml", params)
        self.write("train.py", text)

    def start(self, *words, prefix=AUTOFT, env=None, **how):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.path}
        process = subprocess.Popen(
            [*prefix, *map(str, words)],
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            text=True,
            **pipes | how,
        )
        self._started.append(process)
        return process

    def autoft(self, *words, status=0, **how):
        process = self.start(*words, **how)
        stdout, stderr = process.communicate(timeout=280)
        assert status is None or process.returncode == status, stdout + stderr
        assert "autoft: an internal error" not in stderr
        return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)

    def run(self, *words, **how):
        return self.autoft("run", "train.py", "--output_dir", "out", *words, **how)

    def start_run(self, *words, **how):
        return self.start("run", "train.py", "--output_dir", "out", *words, **how)

    def rows(self, folder=None):
        with ((folder or self.out) / "trials.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def launches(self):
        return _json_lines(self.signals / "launches.jsonl")

    def events(self, kind, folder=None):
        lines = _json_lines((folder or self.out) / "journal.jsonl")
        return [line for line in lines if line["event"] == kind]

    def snapshot(self, folder=None):
        """Every file and folder of the user's, without the output folder."""
        paths = (p for p in (folder or self.path).rglob("*") if not p.is_relative_to(self.out))
        return {path: path.read_bytes() if path.is_file() else None for path in paths}

    def touch(self, name):
        (self.signals / name).touch()

    def wait_for(self, *names):
        wait_until(lambda: all((self.signals / name).exists() for name in names))

    def processes(self):
        """The living processes that came from this project's commands."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TEST_PROJECT") == str(self.path):
                    found.append(process)
        return found

    def end_processes(self):
        with suppress(AssertionError):
            wait_until(lambda: not self.processes(), seconds=10)
        left = []
        for process in self.processes():
            with suppress(psutil.Error):
                left.append(process.cmdline())
                process.kill()
        for process in self._started:
            with process:
                pass
        return left


def _json_lines(path):
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]
