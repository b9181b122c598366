"""Starts a slot's trials: as forks of one interpreter where it can, and otherwise cold."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from autoft.backends.local.imports import early_imports
from autoft.core.job import TrialSettings
from autoft.core.recipe import Recipe
from autoft.isolation.project import Project, folder_for_copies
from autoft.isolation.workdir import WorkDir
from autoft.processes.environment import HOOK_FOLDER, with_runtime
from autoft.processes.forks import Fork, Server
from autoft.processes.tree import Tree, run_briefly
from autoft.runtime import fork_server
from autoft.runtime.isolation.policy import is_inside
from autoft.script import Launch
from autoft.script.program import first_line


class Launcher:
    """Each slot has its own server, since libraries read its variables when they are imported."""

    def __init__(
        self, settings: TrialSettings, env: Mapping[str, str], project: Project, slot_id: int
    ) -> None:
        self._settings, self._env, self.project = settings, with_runtime(env), project
        self._root = folder_for_copies(settings.folder) / f"{slot_id}a"
        self._forks = sys.platform == "linux" and not settings.cold_start
        self._server: Server | None = None
        self._writable: dict[str, int] = {}

    def next_workdir(self) -> WorkDir:
        """The private copy in which the next `launch` will run."""
        return WorkDir(self.project, self._root, keeps_holder=self._forks).create()

    def launch(self, launch: Launch, work: WorkDir, variables: Mapping[str, str]) -> Tree | Fork:
        settings, recipe = self._settings, self._settings.recipe
        program = list(map(work.redirect, recipe.program[: recipe.start]))
        if not (self._forks and launch.argv[: len(program)] == program and _can_fork(recipe)):
            return self._tree(launch.argv, work, variables)
        writable = _outermost(work.view.policy.writable())
        if self._server and writable != self._writable:
            self._server.close()  # Landlock knows a folder by its inode, and one is new
            self._server = None
        if not self._server:
            self._writable = writable
            self._server = Server(
                lambda plan, socket: self._tree(program, work, recipe.variables | plan, socket),
                _imports(recipe, work),
            )
        return Fork(self._server, launch.argv[len(program) :], variables, settings.merge_streams)

    def _tree(
        self,
        argv: list[str],
        work: WorkDir,
        variables: Mapping[str, str],
        hand_on: int | None = None,
    ) -> Tree:
        return Tree(
            argv,
            cwd=work.cwd,
            env={**self._env, **work.variables, **variables},
            search=self._settings.search_id,
            merge_streams=self._settings.merge_streams,
            hand_on=hand_on,
        )

    def close(self) -> None:
        if self._server:
            self._server.close()
        with suppress(OSError):  # the output folder may be gone
            WorkDir(self.project, self._root).remove()


def _outermost(paths: list[str]) -> dict[str, int]:
    """Those that lie in none of the others, with their inodes."""
    found: dict[str, int] = {}
    for path in sorted(paths):
        if not any(is_inside(path, outer) for outer in found):
            with suppress(OSError):
                found[path] = os.stat(path).st_ino
    return found


def _imports(recipe: Recipe, work: WorkDir) -> list[str]:
    assert recipe.script_file
    *before, name = recipe.program[: recipe.start]
    script = Path(work.view.find(recipe.script_file).place)
    if before[-1:] == ["-m"] and name != script.stem:  # its package runs first, and may do anything
        return []
    return early_imports(script if work.project.is_private else Path(recipe.script_file))


def _can_fork(recipe: Recipe) -> bool:
    """For `python SCRIPT`, `python -m MODULE`, and a Python file with a #! line."""
    if not recipe.script_file or os.pathsep in HOOK_FOLDER:
        return False
    first, *flags = recipe.program[: recipe.start]
    if not flags:
        python = first_line(first, recipe.cwd).removeprefix("#!").split()
        python = python[1:] if python and Path(python[0]).name == "env" else python
    else:
        python = [first, *flags[: -2 if flags[-2:-1] == ["-m"] else -1]]
    return bool(python) and _serves(tuple(python), recipe.cwd)


@cache
def _serves(python: tuple[str, ...], cwd: str) -> bool:
    """A wrapper around an interpreter may drop PYTHONPATH or descriptors: it starts cold."""
    if python == (sys.executable,):
        return True
    is_plain = re.fullmatch(
        r"python[\d.]*( -[uBO]+)*", " ".join([Path(python[0]).name, *python[1:]])
    )
    if not is_plain or first_line(python[0], cwd).startswith("#!"):
        return False
    env = {**with_runtime(os.environ), fork_server.PLAN: ""}
    return run_briefly([*python, "-c", ""], cwd=cwd, env=env, seconds=30)[0] == fork_server.ANSWERS
