"""SCRIPT as the user typed it: a .py file, or a command with one somewhere in it."""

import os
import re
import shlex
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from autoft.core.errors import InputError
from autoft.core.recipe import Recipe
from autoft.processes.environment import inherited
from autoft.processes.tree import run_briefly
from autoft.runtime.origin import holds_libraries
from autoft.script.distributed import LAUNCHERS, launcher_at
from autoft.script.notebook import is_notebook

_LOCATE = """import importlib.util, sys
spec = importlib.util.find_spec(sys.argv[1])
print(list(spec.submodule_search_locations or [spec.origin])[0])"""
_INLINE_HEADER = re.compile(rb"^# /// script\s*$", re.M)


@dataclass(frozen=True)
class Program:
    words: list[str]
    start: int  # where the script's own arguments begin
    file: Path | None = None  # the Python source that runs first
    python: list[str] = field(default_factory=list)  # an interpreter for it, with no launcher
    module: str | None = None  # its name after -m
    roots: list[Path] = field(default_factory=list)  # where its own modules are

    @property
    def is_own(self) -> bool:
        """Whether its code is the user's, and not that of an installed package."""
        if self.file is None:
            return True
        is_command = self.start == 1 and os.sep not in self.words[0]  # found on PATH
        return not is_command and not {"site-packages", "dist-packages"} & set(self.file.parts)

    @property
    def name(self) -> str:
        return self.words[self.start - 1]

    @property
    def before(self) -> list[str]:
        """An interpreter or a launcher, with its own flags."""
        return self.words[: self.start - 1]


def find_program(script: str, python: str | None) -> Program:
    interpreter = os.path.expanduser(python or sys.executable)
    words = _split(script)
    if words[0].lower().endswith(".py") or is_notebook(words[0]):
        words = [interpreter, *words]
        _require(interpreter, words[1])
        return _python_file(words, 1, [interpreter])
    if python:
        raise InputError("--python applies to a .py script; name the interpreter in the command")
    _require(words[0], None)
    words = _with_live_output(words)
    return _script_in_command(words) or _executable(words)


def _split(script: str) -> list[str]:
    if os.path.isfile(script):
        return [script]
    try:  # on Windows a backslash is part of a path
        words = shlex.split(script.replace("\\", "\\\\") if os.name == "nt" else script)
    except ValueError as error:
        raise InputError(f"cannot read the command {script!r}: {error}") from None
    if len(words) > 1 and re.match(r"\w+=", words[0]):
        raise InputError(f"no shell reads the command, so set {words[0]} ahead of autoft itself")
    is_spaced_path = script.endswith(".py") and len(words) > 1 and not _is_command(words[0])
    if not words or is_spaced_path:
        raise InputError(f"{script}: no such script")
    return words


def _with_live_output(words: list[str]) -> list[str]:
    """`conda run` holds all output back until the end, when it is too late for an early stop."""
    is_conda_run = Path(words[0]).stem == "conda" and words[1:2] == ["run"]
    if not is_conda_run or {"--no-capture-output", "--live-stream"} & set(words):
        return words
    return [*words[:2], "--no-capture-output", *words[2:]]


def _script_in_command(words: list[str]) -> Program | None:
    """The .py file or the module that an interpreter or a launcher is to run."""
    for at, word in enumerate(words[1:], 1):
        as_module = words[at - 1] in ("-m", "--module") and word not in LAUNCHERS
        if word.startswith("-") or not (as_module or word.endswith(".py")):
            continue
        runner = _interpreter(words[: at - 1] if as_module else words[:at])
        if not runner:
            break
        if as_module:
            return _module(words, at, runner)
        if len(runner) == 1 or Path(word).is_file():
            _require(words[0], word)  # behind a container, the file may well be elsewhere
            return _python_file(words, at, _with_inline_dependencies(runner, words[: at + 1]))
    return None


def _with_inline_dependencies(runner: list[str], words: list[str]) -> list[str]:
    """`uv run script.py` installs what the script's header lists, and `uv run python` does not."""
    *before, script = words
    if runner != [*before, "python"] or not _INLINE_HEADER.search(Path(script).read_bytes()):
        return runner
    flags = [word for word in before if word not in ("--script", "-s", "--no-project")]
    return [*flags, "--no-project", f"--with-requirements={os.path.abspath(script)}", "python"]


def check_present(recipe: Recipe) -> None:
    if not Path(recipe.cwd).is_dir():
        raise InputError(f"{recipe.cwd}: the search's working folder is missing")
    first = recipe.program[0]
    _require(os.path.join(recipe.cwd, first) if os.sep in first else first, recipe.script_file)


def _require(program: str, script: str | None) -> None:
    if script and not Path(script).is_file():
        raise InputError(f"{script}: no such script")
    if shutil.which(program):
        return
    if not Path(program).is_file():
        raise InputError(f"{program}: no such script or program")
    if os.access(program, os.X_OK):
        problem = "is not a .py file; write ./ before it"
    else:
        problem = "is not executable; name its interpreter"
    raise InputError(f'{program} {problem}, as in "bash ./{Path(program).name}"')


def _is_command(word: str) -> bool:
    return word.endswith(".py") or shutil.which(word) is not None


def _interpreter(before: list[str]) -> list[str]:
    """What runs Python as these words would, but as one process; nothing where that is unknown."""
    names = [Path(word).name for word in before]
    for at, name in enumerate(names):
        if re.fullmatch(r"python[\d.]*(\.exe)?", name):
            queued = names[0] in ("srun", "mpirun", "mpiexec")
            return [before[at]] if queued else before[: at + 1]
        if launcher_at(before, at):
            if at:  # behind a wrapper, such as `conda run`
                return [*before[:at], "python"]
            return _shebang(before[0]) or [sys.executable]
    return [*before, "python"] if names[:2] in (["uv", "run"], ["uv.exe", "run"]) else []


def first_line(program: str, cwd: str = "") -> str:
    path = os.path.join(cwd, program) if os.sep in program else shutil.which(program) or program
    with suppress(OSError), open(path, errors="replace") as file:
        return file.readline(500)
    return ""


def _shebang(program: str) -> list[str]:
    line = first_line(program)
    return line[2:].split() if line.startswith("#!") and "python" in line else []


def _roots(*first: Path) -> list[Path]:
    listed = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    own = [Path(path) for path in listed if path and not holds_libraries(path)]
    return [*first, Path.cwd(), Path.cwd() / "src", *own]


def program_of(file: Path) -> Program:
    """For reading a Python file that a wrapper runs."""
    return Program([], 0, file, roots=_roots(file.parent))


def _python_file(words: list[str], at: int, python: list[str]) -> Program:
    file = Path(words[at]).absolute()
    return Program(words, at + 1, file, python, roots=_roots(file.resolve().parent))


def _package_root(python: list[str], module: str) -> list[Path]:
    """The folder that holds a module's top package, found without importing it."""
    argv = [*python, "-c", _LOCATE, module.partition(".")[0]]
    status, stdout, _ = run_briefly(argv, cwd=os.getcwd(), env=inherited(), seconds=30)
    return [] if status != 0 else [Path(os.fsdecode(stdout.splitlines()[-1])).absolute().parent]


def _module(words: list[str], at: int, python: list[str]) -> Program:
    for root in _package_root(python, words[at]):
        path = root.joinpath(*words[at].split("."))
        for file in (path / "__main__.py", path.with_suffix(".py")):
            if file.is_file():
                return Program(words, at + 1, file, python, words[at], _roots(root))
    if len(python) == 1:
        raise InputError(f"{words[at]}: {python[0]} finds no such module")
    return Program(words, at + 1)


def _executable(words: list[str]) -> Program:
    """A package's console script is a Python file too."""
    if not (python := _shebang(words[0])):
        return Program(words, 1)
    file = Path(shutil.which(words[0]) or words[0]).absolute()
    entry = re.search(r"^\s*from (\w[\w.]*) import", file.read_text(errors="replace"), re.M)
    package = _package_root(python, entry[1]) if entry else []
    return Program(words, 1, file, python, roots=_roots(file.parent, *package))
