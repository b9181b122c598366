"""From the command that the user typed to its description."""

import os
from collections.abc import Mapping
from dataclasses import replace

from autoft.core.flag import Flag
from autoft.core.space import Value
from autoft.script.by_name import imported_by_name
from autoft.script.config import read_config
from autoft.script.distributed import check_gpus_left_open
from autoft.script.notebook import is_notebook, read_notebook
from autoft.script.probe import Probed, probe
from autoft.script.program import find_program, program_of
from autoft.script.script import Script
from autoft.script.shell import find_shell
from autoft.script.source import SourceCode


def read_script(
    command: str,
    args: list[str],
    python: str | None = None,
    config_file: str | None = None,
    chosen: Mapping[str, list[Value]] | None = None,
    gpus: list[str] | None = None,
) -> Script:
    program = find_program(command, python)
    check_gpus_left_open(program.before)
    if config_file:
        read_config(config_file)  # a bad one is refused before the slow probe
    args = [*program.words[program.start :], *args]
    notebook = None
    if program.file and is_notebook(program.file):
        notebook = read_notebook(program.file, os.path.relpath(program.file.parent))
    source = SourceCode(program)
    shell = None if program.file else find_shell(program.words)
    wrapped = shell.python_file() if shell else None
    if notebook:
        probed = Probed(open=False, missed="it is a notebook")
    else:
        probed = probe(program, source, args, gpus)
    positionals = [flag for flag in probed.flags if flag.parser == "positional"]
    flags = _with_abbreviations([flag for flag in probed.flags if flag not in positionals], args)
    first = probed.add_first or any(flag.parser == "click" for flag in flags)
    args = [*probed.add, *args] if first else [*args, *probed.add]
    script = Script(
        program=program,
        source=source,
        args=args,
        probed=probed,
        flags=flags,
        open=probed.open and bool(flags or not source.reads_by_position),
        positional=positionals[0] if positionals else None,
        notebook=notebook,
        shell=shell,
        wrapped_source=SourceCode(program_of(wrapped)) if wrapped else None,
        chosen=chosen or {},
        gpus=gpus,
        flags_at=args.index("--") if flags and "--" in args else None,
    )
    if script.positional and script.positional.lists == "remainder":
        script = script.with_flags_first()  # from its first word on, it swallows them
    if config_file:
        script = script.with_config(config_file)
    if modules := imported_by_name(script):
        if wrapped:
            return replace(script, wrapped_source=SourceCode(program_of(wrapped), modules))
        return replace(script, source=SourceCode(program, modules))
    return script


def _with_abbreviations(flags: list[Flag], args: list[str]) -> list[Flag]:
    """argparse takes --learn for --learning_rate."""
    for head in {word.partition("=")[0] for word in args if word.startswith("--")}:
        longer = [flag for flag in flags if any(s.startswith(head) for s in flag.spellings)]
        if len(longer) == 1 and longer[0].parser == "argparse":
            longer[0].spellings.append(head)
    return flags
