import io
import os
import sys
from pathlib import Path

import pytest

from autoft.core.job import Job
from autoft.core.recipe import Recipe
from autoft.metrics import Observer
from autoft.processes.environment import with_runtime
from autoft.processes.tree import Tree


class Watched:
    """One script, run once under the runtime. It prints `@ NAME` before each of its scenes."""

    def __init__(self, script, folder, metric, mode, params=None, **job):
        self._job = Job(0, "", params or {}, metric=metric, mode=mode, may_stop=True, **job)
        self._folder = folder
        (folder / "trial").mkdir()
        env = {**os.environ, **self._observer().variables(), "OMP_NUM_THREADS": "1"}
        env = with_runtime(env)
        env |= {"PYTHONUNBUFFERED": "1", "HF_HUB_OFFLINE": "1", "KERAS_BACKEND": "torch"}
        flags = [f"--{name}={value}" for name, value in self._job.params.items()]
        tree = Tree([sys.executable, str(script), *flags], cwd=folder, env=env, merge_streams=True)
        status, self.output, _ = tree.drain()
        assert status == 0, self.output.decode()[-3000:]

    def _observer(self):
        recipe = Recipe(str(self._folder), [sys.executable, "train.py"])
        return Observer(self._job, recipe, self._folder / "trial", io.BytesIO())

    def scene(self, name):
        observer = self._observer()
        readings = observer.feed(
            "stdout", self.output.split(f"@ {name}\n".encode())[1].split(b"@ ")[0]
        )
        outcome, observed = observer.finish(completed=True)
        assert not observed.errors
        return readings + outcome.readings, outcome, observed


@pytest.fixture(scope="module")
def watch(tmp_path_factory):
    def run(name, metric, mode, **job):
        folder = tmp_path_factory.mktemp("watched")
        script = Path(__file__).with_name("scenes") / name
        return Watched(script, folder, metric, mode, **job), folder

    return run
