"""A shell script that wraps the training: the variables that it reads and sets."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from autoft.core.space import Params, Value
from autoft.storage.paramfile.nodes import read_scalar

MAX_BYTES = 1_000_000
HOOK_VARIABLE = "AUTOFT_HOOK"
_ASSIGNED = re.compile(r"^[ \t]*(?:export )?(\w+)=(\S*)", re.M | re.A)
_FLAG = re.compile(r"(?<!\S)--([A-Za-z][\w.-]*)[= ] *(?!--)(\S+)", re.A)
_PLAIN_WORD = re.compile(r"""(["']?)([\w.,:/+-]+)\1""")
_READ = re.compile(r"""\$\{?([A-Za-z_]\w*)(?::?[-=]["']?([^}"']*))?""")


@dataclass(frozen=True)
class Shell:
    file: Path
    content: bytes

    @property
    def code(self) -> str:
        """With comments blanked out. A character stands for a byte, so offsets are the file's."""
        text = self.content.decode("latin-1")
        return re.sub(r"(?<!\S)#.*", lambda comment: " " * len(comment[0]), text)

    @property
    def takes_arguments(self) -> bool:
        return bool(re.search(r"\$\{?[@*#]|\b(getopts|shift|parse_options)\b", self.code))

    @property
    def ignores_arguments(self) -> bool:
        may_read = re.search(
            r"\$\{?[1-9]|\bfor \w+;? *(do|$)|^\s*(source|\.) (?!\S*activate)", self.code, re.M
        )
        return not (self.takes_arguments or may_read)

    def assignments(self) -> Iterator[tuple[str, str, Value, int, tuple[int, int]]]:
        """Name, kind, value, line and span of each `LR=0.01` and each `--lr 0.01`."""
        code = self.code
        for found in [*_ASSIGNED.finditer(code), *_FLAG.finditer(code)]:
            if word := _PLAIN_WORD.fullmatch(found[2]):
                line = code.count("\n", 0, found.start()) + 1
                kind = "option" if found.re is _FLAG else "shell"
                yield found[1], kind, read_scalar(word[2]), line, found.span(2)

    def passes(self, names: Iterable[str]) -> bool:
        """Whether it has a flag that is, or is short for, one of these."""
        flags = re.findall(r"(?<![\w-])--?([A-Za-z][\w-]*)", self.code)
        return any(name.startswith(flag.replace("-", "_")) for name in names for flag in flags)

    def overwrites(self, name: str) -> bool:
        """Whether the script sets a variable whatever the environment says."""
        code = self.code
        is_tested = re.search(rf"""-[zn] +"?\$\{{?{re.escape(name)}\b""", code)
        values = [found[2] for found in _ASSIGNED.finditer(code) if found[1] == name]
        return not is_tested and any(not re.search(rf"\$\{{?{name}\b", text) for text in values)

    def variables(self) -> Params:
        """Those that it takes from the environment, with any defaults."""
        found: Params = {}
        for name, default in _READ.findall(self.code):
            if not self.overwrites(name) and found.get(name) is None:
                found[name] = read_scalar(default) if default else None
        return found

    def python_file(self) -> Path | None:
        """The one script that it names."""
        names = set(re.findall(r"[\w./-]+\.py\b", self.code))
        files = [Path(name).absolute() for name in names if os.path.isfile(name)]
        return files[0] if len(files) == 1 else None


def keeping_runtime(content: bytes) -> bytes:
    """A shell script in which a new PYTHONPATH still begins with autoft's runtime."""
    assignment = rb"(?<![^\s;&(])PYTHONPATH="
    hook = b'PYTHONPATH="$%s"' % HOOK_VARIABLE.encode()
    return re.sub(assignment + rb"(?=(\S?))", lambda at: hook + (b":" if at[1] else b""), content)


def find_shell(words: list[str], cwd: str = "") -> Shell | None:
    is_run_by_shell = bool(re.fullmatch(r"(ba|da|z)?sh", Path(words[0]).name))
    for word in words[1:] if is_run_by_shell else words[:1]:
        word = os.path.join(cwd, word)
        if os.path.isfile(word) and os.path.getsize(word) <= MAX_BYTES:
            content = Path(word).read_bytes()
            if is_run_by_shell or re.match(rb"#!.*\b(ba|da|z)?sh\b", content):
                return Shell(Path(word).absolute(), content)
    return None
