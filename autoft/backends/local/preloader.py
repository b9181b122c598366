"""Starts a slot's trials, from an interpreter that is already waiting where it can."""

import marshal
import os
import shutil
import socket
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from autoft.backends.local.imports import early_imports
from autoft.core.job import TrialSettings
from autoft.isolation.project import Project, folder_for_copies
from autoft.isolation.workdir import WorkDir
from autoft.processes.environment import HOOK_FOLDER, with_runtime
from autoft.processes.tree import Tree, run_briefly
from autoft.runtime import channel, preload
from autoft.script import Launch


class _Waiting:
    """`python SCRIPT`, held by the hook."""

    def __init__(self, settings: TrialSettings, env: Mapping[str, str], work: WorkDir) -> None:
        self.work = work
        program = list(map(work.redirect, settings.recipe.program))
        script = Path(work.cwd, program[1])
        imports = _imports_at(script, script.stat().st_mtime_ns if script.exists() else 0)
        self._channel, theirs = socket.socketpair()
        with theirs:
            plan = "\n".join([str(theirs.fileno()), *imports])
            self.tree = Tree(
                program,
                cwd=work.cwd,
                env={**env, **work.variables, preload.PLAN: plan},
                search=settings.search_id,
                merge_streams=settings.merge_streams,
                hand_on=theirs.fileno(),
            )

    def release(self, arguments: list[str], variables: Mapping[str, str]) -> None:
        """Returns once the script has begun, or its process has died."""
        with self._channel, suppress(OSError):
            self._channel.sendall(
                marshal.dumps((arguments, dict(variables)), channel.MARSHAL_VERSION)
            )
            self._channel.recv(1)

    def dismiss(self) -> None:
        self.tree.stop()
        self.tree.drain()
        self._channel.close()


class Preloader:
    """A slot has two private copies: a trial runs in one while the next one waits in the other."""

    def __init__(
        self, settings: TrialSettings, env: Mapping[str, str], project: Project, slot_id: int
    ) -> None:
        self._settings, self._env, self.project = settings, with_runtime(env), project
        self._cold = settings.cold_start or sys.platform == "win32"
        copies = folder_for_copies(settings.folder)
        self._roots = [copies / f"{slot_id}{side}" for side in "ab"]
        self._spare: _Waiting | None = None
        self._handing_over: threading.Thread | None = None
        self._closed = False

    def next_workdir(self) -> WorkDir:
        """The private copy in which the next `launch` will run."""
        self._settle_spare()
        return self._spare.work if self._spare else WorkDir(self.project, self._roots[0]).create()

    def launch(self, launch: Launch, work: WorkDir, variables: Mapping[str, str]) -> Tree:
        program = list(map(work.redirect, self._settings.recipe.program))
        waiting, self._spare = self._spare, None
        if self._cold or launch.argv[:2] != program or not _loads_hook(program[0]):
            if waiting:
                waiting.dismiss()
            return Tree(
                launch.argv,
                cwd=launch.cwd,
                env={**self._env, **work.variables, **variables},
                search=self._settings.search_id,
                merge_streams=self._settings.merge_streams,
            )
        started = waiting or _Waiting(self._settings, self._env, work)
        other_root = next(root for root in self._roots if root != work.root)

        def hand_over() -> None:
            started.release(launch.argv[2:], variables)
            if not self._closed:  # only now, so that two sets of imports do not compete
                with suppress(OSError):  # the next launch meets the same error, and reports it
                    next_work = WorkDir(self.project, other_root).create()
                    self._spare = _Waiting(self._settings, self._env, next_work)

        self._handing_over = threading.Thread(target=hand_over, daemon=True)
        self._handing_over.start()
        return started.tree

    def close(self) -> None:
        self._closed = True
        self._settle_spare()
        for root in self._roots:
            with suppress(OSError):  # the output folder may be gone
                WorkDir(self.project, root).remove()

    def _settle_spare(self) -> None:
        """Waits until the spare has been started, and dismisses one that is of no use."""
        if self._handing_over:
            self._handing_over.join()
        if self._spare and (self._closed or not self._spare.tree.alive):
            self._spare.dismiss()
            self._spare = None


@cache
def _imports_at(script: Path, _version: int) -> list[str]:
    return early_imports(script)


@cache
def _loads_hook(python: str) -> bool:
    """A wrapper around an interpreter may drop PYTHONPATH or descriptors: it starts cold."""
    if os.pathsep in HOOK_FOLDER:
        return False
    if python == sys.executable:
        return True
    with suppress(OSError), open(shutil.which(python) or python, "rb") as file:
        if file.read(2) != b"#!":
            answer = run_briefly(
                [python, "-c", ""],
                cwd=".",
                env={**with_runtime(os.environ), preload.PLAN: ""},
                seconds=30,
            )
            return answer[0] == preload.ANSWERS
    return False
