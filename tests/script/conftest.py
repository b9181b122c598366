import json
import os
import re
import subprocess
import textwrap
from pathlib import Path

import pytest

from autoft.core.job import Job
from autoft.core.options import Options
from autoft.isolation.project import Project, remove_copies
from autoft.isolation.workdir import WorkDir
from autoft.processes.environment import with_runtime
from autoft.processes.tree import run_briefly
from autoft.runtime.channel import MARK
from autoft.script import SeenFiles, collect, detect_recipe, prepare
from autoft.storage.paramfile import read_params


class Bench:
    """A working folder, where recipes are detected and their commands really run."""

    def __init__(self, folder):
        self.folder, self.out, self.trials = folder, folder / "out put", 0
        self.guarded = True

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def argparse(self, *options, body="", name="train.py"):
        """A script with these add_argument calls, which prints what it parsed."""
        lines = ["import argparse, json, os, sys", "p = argparse.ArgumentParser()"]
        lines += [f"p.add_argument({option})" for option in options]
        lines += ["args = p.parse_args()", textwrap.dedent(body), "print(json.dumps(vars(args)))"]
        self.write(name, "\n".join(lines))

    def detect(self, params, *args, script="train.py", fixed=None, **options):
        """`params` maps a name to its one value, or to its entry in param_list."""
        entries = [
            {"name": name, **(v if isinstance(v, dict) else {"type": "choice", "values": [v]})}
            for name, v in params.items()
        ]
        space = read_params({"param_list": entries}).space
        places = {name: f"params.yaml:{line}" for line, name in enumerate(params, 2)}
        recipe = detect_recipe(script, list(args), fixed or {}, space, Options(**options), places)
        return type(recipe)(**json.loads(json.dumps(vars(recipe))))  # as the journal keeps it

    def prepare(self, recipe, params, **job):
        self.trial_dir = self.out / "trials" / f"{self.trials:04}"
        self.trial_dir.mkdir(parents=True)
        self.model = self.trial_dir / "model"
        job = Job(self.trials, f"trials/{self.trials:04}", params, **job)
        self.trials += 1
        project = Project(
            recipe.cwd, recipe.script_file, [self.out], hidden=recipe.saves, guarded=self.guarded
        )
        self.work = WorkDir(project, self.out / ".work" / str(self.trials)).create()
        return prepare(recipe, job, self.out, self.work)

    def collect(self, recipe, **seen):
        """The last trial's model folder."""
        saved = collect(recipe, self.work, self.trial_dir, SeenFiles(**seen))
        return saved and saved.model

    def run(self, recipe, params, **job):
        launch = self.prepare(recipe, params, **job)
        env = with_runtime(os.environ) | self.work.variables | launch.variables
        status, stdout, stderr = run_briefly(launch.argv, cwd=self.work.cwd, env=env, seconds=200)
        assert status == 0, stderr.decode()
        return json.loads(re.sub(MARK + b".*\n", b"", stdout).splitlines()[-1])

    def call(self, argv, cwd=None, env=None):
        done = subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    def seen(self, params, *args, **options):
        """What the script makes of these values."""
        return self.run(self.detect(params, *args, **options), params)

    def files(self, folder=None):
        folder = Path(folder or self.folder)
        return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def bench(tmp_path, monkeypatch):
    folder = tmp_path / "my project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    yield (bench := Bench(folder))
    remove_copies(bench.out)
