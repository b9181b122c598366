"""Whether a script gets the plain contract's --checkpoint_dir, which its options do not show.

A script that lacks the flag may crash on it. One that goes without it loses nothing, since its
model is found in its private copy.
"""

import ast
import re
from pathlib import Path

from autoft.script.program import program_of
from autoft.script.script import Script
from autoft.script.source import SourceCode

_NAME = "checkpoint_dir"
_MAX_FILES = 20


def takes_folder_flag(script: Script) -> bool:
    source = script.source
    if _spells_it(source):
        return script.find(_NAME) is None  # it reads that by hand
    if not script.open or source.drops_unknown or source.calls_of("autoft.torch.save"):
        return False
    if script.flags or not script.program.is_own:
        return True  # it passes on what it does not know, or its code is out of sight
    texts, sources = _behind(script)
    if any(f"--{_NAME}" in text or f"{{{_NAME}" in text or f"${_NAME}" in text for text in texts):
        return True
    sources.append(source)
    return any(map(_may_ask, sources)) or not any(map(_reads_its_own_words, sources))


def _spells_it(source: SourceCode) -> bool:
    return f"--{_NAME}" in {text.rstrip("=") for text in source.strings}


def _may_ask(source: SourceCode) -> bool:
    """A parser may take its options from strings, from a class's fields or from parameters."""
    if source.calls("add_argument"):
        return _spells_it(source)
    fields = [node.target for node in source.nodes if isinstance(node, ast.AnnAssign)]
    names = {getattr(node, "arg", None) for node in source.nodes}
    names |= {getattr(node, "id", None) for node in fields}
    return _NAME in names | source.attributes or any(_NAME in text for text in source.strings)


def _reads_its_own_words(source: SourceCode) -> bool:
    """Whether the code that takes the command line apart is in sight."""
    has_parser = source.has_parser or source.has_other_parser
    return has_parser or source.parses_by_hand or source.reads_by_position


def _behind(script: Script) -> tuple[list[str], list[SourceCode]]:
    """The shell scripts and the Python files that a wrapper names, and those that they name."""
    texts = [script.shell.code] if script.shell else []
    texts += [] if script.program.file else [" ".join(script.program.words)]  # as in `sh -c`
    sources = []
    wraps = script.source.uses("subprocess") or script.source.calls(r"system|execv\w*")
    unread = [*texts, " ".join(sorted(script.source.strings))] if wraps else [*texts]
    seen = {script.program.file, script.shell and script.shell.file}
    for text in unread:
        names = re.findall(r"[\w./-]+\.(?:py|sh)\b", text)
        names += [f"{name.replace('.', '/')}.py" for name in re.findall(r"-m +([\w.]+)", text)]
        for file in (file for name in names for file in _files(name)):
            if file in seen or len(seen) > _MAX_FILES:
                continue
            seen.add(file)
            if file.suffix == ".py":
                sources.append(SourceCode(program_of(file)))
            else:
                texts.append(file.read_text(errors="replace"))
                unread.append(texts[-1])
    return texts, sources


def _files(name: str) -> list[Path]:
    """A wrapper may change its folder first, or begin a path with a variable."""
    last = Path(name).name
    for files in ([Path(name)], Path().glob(last), Path().glob(f"*/{last}")):
        if found := [file.absolute() for file in files if file.is_file()]:
            return found
    return []
