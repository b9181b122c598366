"""Asking a script for its options, without letting it train."""

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from autoft import runtime
from autoft.core.errors import InputError
from autoft.core.flag import Flag
from autoft.frameworks import FRAMEWORKS
from autoft.isolation.workdir import throwaway
from autoft.metrics.terminal import shortened
from autoft.processes.environment import inherited, with_free_gpu, with_runtime
from autoft.processes.tree import run_briefly
from autoft.script.program import Program
from autoft.script.source import SourceCode, constants, read_module

SECONDS = 300.0
_MARK = "\x1eautoft-options "
_ONE_RANK = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1"}


@dataclass
class Probed:
    flags: list[Flag] = field(default_factory=list)
    open: bool = True  # it may take flags besides these
    add: list[str] = field(default_factory=list)  # the subcommand that trains, if none was given
    add_first: bool = False
    missed: str = ""  # why there are no flags
    timed_out: bool = False


def probe(program: Program, source: SourceCode, args: list[str], gpus: list[str] | None) -> Probed:
    if named := source.settable_globals():
        for word in args:
            named |= constants(read_module(Path(word)).body) if word.endswith(".py") else {}
        flags = [Flag(k, [f"--{k}"], "globals", type(v).__name__, v) for k, v in named.items()]
        return Probed(flags, open=False)
    named, more = source.fired()  # fire would train first, and only then refuse an unknown flag
    if named:
        return Probed([Flag(k, [f"--{k}"], "fire", default=v) for k, v in named.items()], more)
    if not source.has_parser:
        return Probed(missed="it uses no parser that autoft knows")
    status, stdout, stderr = _run_probe(program, source, args, gpus)
    result = Probed(missed=_why_it_ended(status, stderr), timed_out=status is None)
    for line in stdout.split("\n"):
        if not line.startswith(_MARK):
            continue
        message = json.loads(line.removeprefix(_MARK))
        if "error" in message:
            raise InputError(f"{program.name}: {message['error']}")
        # A script may have several parsers. Of two flags with one spelling, the later counts.
        flags = [Flag(**fields) for fields in message.pop("flags", [])]
        spellings = {str(flag) for flag in flags}
        flags += [flag for flag in result.flags if str(flag) not in spellings]
        result = replace(result, flags=flags, **message)
    return result


def _why_it_ended(status: int | None, stderr: str) -> str:
    if status is None:
        return f"it did not reach its parser in {SECONDS:g} s"
    lines = stderr.strip().splitlines()
    return shortened(lines[-1]) if lines else "it ended before its parser"


def _run_probe(
    program: Program, source: SourceCode, args: list[str], gpus: list[str] | None
) -> tuple[int | None, str, str]:
    with throwaway(os.getcwd(), str(program.file)) as work:
        plan = {
            "file": work.redirect(str(program.file)),
            "module": program.module,
            "parses": source.parses,
            "remainder": bool(source.keywords("return_remaining_strings")),
            "last_parsers": [name for one in FRAMEWORKS for name in one.parser_classes],
            "training": [(one.name, *m) for one in FRAMEWORKS for m in one.training_methods],
        }
        scratch = str(work.project.outputs[0])
        env = with_free_gpu(inherited(), gpus) | {"AUTOFT_TRIAL": "0", "AUTOFT_TRIAL_DIR": scratch}
        env = with_runtime(env | work.variables)
        if program.words[: len(program.python)] != program.python:  # a launcher would set them
            env |= _ONE_RANK
        probe_file = str(Path(runtime.__file__).with_name("probe.py"))
        argv = [*program.python, probe_file, json.dumps(plan), *args]
        status, stdout, stderr = run_briefly(argv, cwd=work.cwd, env=env, seconds=SECONDS)
    return status, stdout.decode(errors="replace"), stderr.decode(errors="replace")
