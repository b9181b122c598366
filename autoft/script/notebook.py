"""A Jupyter notebook as a Python script, and the way back.

Each line of a code cell becomes one line of the script, and a comment opens each cell.
"""

import ast
import difflib
import json
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoft.core.errors import InputError

_CELL = "# %% notebook cell "
_KEEP, _SHOW = "_ = ", "if _ is not None: print(repr(_))"  # Jupyter shows a cell's last value
_MAGIC = re.compile(r"[%!?]|.*\?$|(pip3?|conda|mamba|apt|apt-get|ls|cd|mkdir) |[\w, ]+= *[%!]")
_RUNS_ITS_CELL = ("time", "capture", "prun")
_NEEDS_JUPYTER = re.compile(r"(\w+\.)?notebook_login\(\)|get_ipython\(\)\.\w+\(.*\)")
_FUTURE = re.compile(r"from __future__ import [\w, ]+")


@dataclass(frozen=True)
class Notebook:
    script: str
    skipped: list[str]  # the lines that only Jupyter can run
    stripped: str  # the notebook itself, without its outputs


def is_notebook(name: str | Path) -> bool:
    return str(name).lower().endswith(".ipynb")


def read_notebook(file: Path, folder: str = ".") -> Notebook:
    """`folder` is the way from the working folder to the notebook's, where Jupyter runs it."""
    document = _load(file)
    lines: list[str] = []
    skipped: list[str] = []
    for number, cell in enumerate(document["cells"], 1):
        if cell["cell_type"] == "code":
            lines.append(f"{_CELL}{number}")
            left_out: dict[int, str] = {}
            lines += _as_python(_lines(cell), f"{file.name}, cell {number}", left_out)
            skipped += [left_out[at] for at in sorted(left_out)]
            cell.update(outputs=[], execution_count=None)
    opening = [line for line in lines if _FUTURE.fullmatch(line)]  # in a script, they come first
    body = "\n".join(f"# {line}" if line in opening else line for line in lines)
    if folder != ".":
        opening.append(f"import os; os.chdir({folder!r})")
    if re.search(r"(?<![\w.])display\(", body):  # a builtin in Jupyter
        opening.append("display = print")
    script = f"{'; '.join(opening)}\n{body}\n"
    document.get("metadata", {}).pop("widgets", None)
    return Notebook(script, skipped, json.dumps(document))


def cell_and_line(script: str, line: int) -> str:
    """Where a line of the script stands in the notebook, as in `cell3:1`."""
    above = script.split("\n")[:line]
    start = max(at for at, text in enumerate(above) if text.startswith(_CELL))
    return f"cell{above[start].removeprefix(_CELL)}:{line - start - 1}"


def with_edits(stripped: str, script: str, edited_script: str) -> str:
    """The notebook, with the changes that were made to its script."""
    document = json.loads(stripped)
    old_cells, new_cells = _cells(script), _cells(edited_script)
    for number, old in old_cells.items():
        cell, new = document["cells"][number - 1], new_cells[number]
        own, lines = _lines(cell), []
        for kind, i, j, k, m in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
            lines += own[i:j] if kind == "equal" else [t.removeprefix(_KEEP) for t in new[k:m]]
        cell["source"] = "\n".join(lines).splitlines(keepends=True)
    return json.dumps(document, indent=1) + "\n"


def _load(file: Path) -> Any:
    try:
        document = json.loads(file.read_bytes())
        for cell in document["cells"]:
            if cell["cell_type"] not in ("code", "markdown", "raw"):
                raise InputError(f"{file.name}: a cell has the unknown type {cell['cell_type']!r}")
            if cell["cell_type"] == "code":
                _lines(cell)
        language = document.get("metadata", {}).get("kernelspec", {}).get("language", "python")
    except OSError as error:
        raise InputError(f"{file.name}: cannot read it: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{file.name}:{error.lineno}: not a notebook: {error.msg}") from None
    except (AttributeError, KeyError, TypeError, UnicodeError):
        raise InputError(f"{file.name}: not a notebook in Jupyter's format 4") from None
    if not str(language).lower().startswith("python"):
        raise InputError(f"{file.name} is in {language}, and autoft runs only Python notebooks")
    return document


def _lines(cell: Any) -> list[str]:
    return re.split(r"\r\n?|\n", "".join(cell["source"]))


def _cells(script: str) -> dict[int, list[str]]:
    parts = re.split(rf"\n{_CELL}(\d+)(?=\n)", script.removesuffix("\n"))
    pairs = zip(parts[1::2], parts[2::2], strict=True)
    return {int(number): text.split("\n")[1:] for number, text in pairs}


def _as_python(lines: list[str], where: str, skipped: dict[int, str]) -> list[str]:
    first = next((at for at, line in enumerate(lines) if line.strip()), 0)
    if lines[first].startswith("%%"):
        magic, _, argument = lines[first][2:].partition(" ")
        if magic not in _RUNS_ITS_CELL:
            comments = [f"# {line}" for line in lines]
            if magic == "writefile":
                comments[first] = _write_file(argument, lines[first + 1 :])
            else:
                skipped[first] = lines[first]
            return comments
        lines[first] = f"# {lines[first]}"
    for at, line in enumerate(lines):
        if _NEEDS_JUPYTER.fullmatch(line.strip()):
            _skip(lines, at, skipped)
    tree = _parse_replacing_magics(lines, where, skipped)
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.Expr) and last.col_offset == 0:
        is_silenced = lines[(last.end_lineno or 0) - 1].rstrip().endswith(";")
        if not is_silenced and not isinstance(last.value, ast.Constant):
            lines[last.lineno - 1] = _KEEP + lines[last.lineno - 1]
            return [*lines, _SHOW]
    return lines


def _parse_replacing_magics(lines: list[str], where: str, skipped: dict[int, str]) -> ast.Module:
    """Only a line that Python refuses is a magic: `% 2` may also continue an expression."""
    while True:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse("\n".join(lines))
        except (SyntaxError, ValueError) as error:
            at = min(getattr(error, "lineno", None) or 1, len(lines)) - 1
            text = lines[at].strip()
            if text.startswith(("#", "pass  #")) or not _MAGIC.match(text):
                raise InputError(f"{where}, line {at + 1}: {error.args[0]}") from None
            if statement := _statement_for(text):
                lines[at] = lines[at].replace(text, statement)
            else:
                _skip(lines, at, skipped)


def _statement_for(magic: str) -> str | None:
    """Python for the magics that change what the later cells compute."""
    name, _, argument = magic.removeprefix("%").partition(" ")
    argument = argument.strip()
    if name == "time":
        return argument
    if name == "cd":
        return f"import os; os.chdir(os.path.expanduser({_unquoted(argument)!r}))"
    if name in ("env", "set_env") and (pair := re.fullmatch(r"(\w+)[= ] *(.*)", argument)):
        return f"import os; os.environ[{pair[1]!r}] = {pair[2]!r}"
    if name.lstrip("!") == "mkdir" and re.fullmatch(r"[\w./ -]+", argument):
        folders = [word for word in argument.split() if word != "-p"]
        return "; ".join(
            ["import os", *(f"os.makedirs({one!r}, exist_ok=True)" for one in folders)]
        )
    if name == "run" and re.fullmatch(r"\S+\.py", argument):
        return f"exec(open({argument!r}, 'rb').read())"
    return None


def _write_file(argument: str, body: list[str]) -> str:
    path = _unquoted(re.sub(r"^(-a|--append) ", "", argument.strip()))
    mode = "a" if argument.strip().startswith("-") else "w"
    text = "\n".join(body) + "\n"
    return f"with open({path!r}, {mode!r}, encoding='utf-8') as _: _.write({text!r})"


def _unquoted(word: str) -> str:
    return word.strip().strip("'\"")


def _skip(lines: list[str], at: int, skipped: dict[int, str]) -> None:
    text = skipped[at] = lines[at].strip()
    indent = lines[at][: lines[at].index(text)]
    lines[at] = f"{indent}pass  # {text}" if indent else f"# {text}"
    while lines[at].endswith("\\") and at + 1 < len(lines):
        at += 1
        lines[at] = f"# {lines[at]}"
