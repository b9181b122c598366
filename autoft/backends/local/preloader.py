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
from autoft.core.recipe import Recipe
from autoft.processes.tree import Tree, run_briefly
from autoft.runtime import channel, hook, preload
from autoft.script import Launch

_HOOK_FOLDER = os.path.dirname(hook.__file__)


class _Waiting:
    """`python SCRIPT`, held by the hook."""

    def __init__(self, settings: TrialSettings, env: Mapping[str, str]) -> None:
        recipe = settings.recipe
        self.imports = _imports_of(recipe)
        self._channel, theirs = socket.socketpair()
        with theirs:
            plan = "\n".join([str(theirs.fileno()), *self.imports])
            self.tree = Tree(
                recipe.program,
                cwd=recipe.cwd,
                env={**env, preload.PLAN: plan},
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
    def __init__(self, settings: TrialSettings, env: Mapping[str, str]) -> None:
        self._settings, self._recipe, self._env = settings, settings.recipe, _hooked(env)
        self._cold = settings.cold_start or sys.platform == "win32"
        self._spare: _Waiting | None = None
        self._handing_over: threading.Thread | None = None
        self._closed = False

    def launch(self, launch: Launch, variables: Mapping[str, str]) -> Tree:
        program = self._recipe.program
        if (
            self._cold
            or (launch.cwd, launch.argv[:2]) != (self._recipe.cwd, program)
            or not _loads_hook(program[0])
        ):
            env = {**self._env, **variables}
            return Tree(
                launch.argv,
                cwd=launch.cwd,
                env=env,
                search=self._settings.search_id,
                merge_streams=self._settings.merge_streams,
            )
        waiting = self._take_spare() or _Waiting(self._settings, self._env)

        def hand_over() -> None:
            waiting.release(launch.argv[2:], variables)
            if not self._closed:  # only now, so that two sets of imports do not compete
                with suppress(OSError):  # the next launch meets the same error, and reports it
                    self._spare = _Waiting(self._settings, self._env)

        self._handing_over = threading.Thread(target=hand_over, daemon=True)
        self._handing_over.start()
        return waiting.tree

    def close(self) -> None:
        self._closed = True
        self._take_spare()

    def _take_spare(self) -> _Waiting | None:
        if self._handing_over:
            self._handing_over.join()
        spare, self._spare = self._spare, None
        if spare and (
            self._closed or not spare.tree.alive or spare.imports != _imports_of(self._recipe)
        ):
            spare.dismiss()
            return None
        return spare


def _imports_of(recipe: Recipe) -> list[str]:
    script = Path(recipe.cwd, recipe.program[1])
    return _imports_at(script, script.stat().st_mtime_ns if script.exists() else 0)


@cache
def _imports_at(script: Path, _version: int) -> list[str]:
    return early_imports(script)


def _hooked(env: Mapping[str, str]) -> dict[str, str]:
    """With this variable, every Python process of a trial starts autoft's runtime."""
    path = os.pathsep.join(filter(None, [_HOOK_FOLDER, env.get("PYTHONPATH")]))
    return {**env, "PYTHONPATH": path}


@cache
def _loads_hook(python: str) -> bool:
    """A wrapper around an interpreter may drop PYTHONPATH or descriptors: it starts cold."""
    if os.pathsep in _HOOK_FOLDER:
        return False
    if python == sys.executable:
        return True
    with suppress(OSError), open(shutil.which(python) or python, "rb") as file:
        if file.read(2) != b"#!":
            answer = run_briefly(
                [python, "-c", ""],
                cwd=".",
                env={**_hooked(os.environ), preload.PLAN: ""},
                seconds=30,
            )
            return answer[0] == preload.ANSWERS
    return False
