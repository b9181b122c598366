import gc
import os
import shutil

import pytest
from hypothesis import settings
from support import ROOT, Project, signals_of

gc.set_threshold(100_000)  # see quick_imports/
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def remove_signals():
    yield
    shutil.rmtree(signals_of(""), ignore_errors=True)


@pytest.fixture
def quick_imports(monkeypatch):
    """Use it ahead of `project`, which copies the variables."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/quick_imports"), prepend=os.pathsep)


@pytest.fixture
def project(tmp_path):
    """A user's folder. Whatever a test started there must be gone when the test is over."""
    folder = tmp_path / "my project"
    folder.mkdir()
    project = Project(folder)
    yield project
    left = project.end_processes()
    assert not left, f"processes were left running: {left}"


@pytest.fixture
def needs():
    """Skips on a machine that lacks something, except in CI, where that is a failure."""

    def check(present, what):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")

    return check
