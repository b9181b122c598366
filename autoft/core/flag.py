"""One option of the user's script, and how a value is written for it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from autoft.core.space import Value, is_number


def normal_name(word: str) -> str:
    """A flag's name, however it is spelt. One letter keeps its case: -b is not -B."""
    name = word.lstrip("-+~").replace("-", "_").replace(".init_args.", ".")
    return name.lower() if len(name) > 1 else name


def yaml_float(value: float) -> str:
    """YAML 1.1 takes `1e-05` for text, and `1.0e-05` for a float."""
    return re.sub(r"^(-?\d+)e", r"\1.0e", repr(value))


@dataclass(frozen=True)
class Edit:
    """Where a value is written into one of the user's files."""

    file: str  # from the working folder
    start: int  # the bytes that it replaces; none for a keyword that is added
    end: int
    before: str = ""  # text around the value
    after: str = ""
    form: str = "python"  # or tuple, or shell


@dataclass(frozen=True)
class Flag:
    name: str  # where the script keeps the value
    spellings: list[str]  # as typed, with any dashes; autoft writes the first
    # On the command line: argparse, click, jsonargparse, hydra, absl, fire, globals, unknown, or
    # pairs (a config override, as KEY=VALUE). Else: config (a key of --config_file), code, env,
    # wandb (a key of wandb.config), or eval (only the command of --eval takes it).
    parser: str = "unknown"
    type: str = ""  # int, float, bool or str, where known
    default: Value = None
    choices: list[Value] = field(default_factory=list)
    help: str = ""
    required: bool = False
    switch: bool = False  # it takes no value
    on: list[str] | None = None  # a switch's words for true and false; None where there is no way
    off: list[str] | None = None
    lists: str = ""  # "words" after one flag, "repeat" the flag, "commas", or else one word
    early: bool = False  # it goes ahead of a subcommand
    after: list[str] = field(default_factory=list)  # pairs: spellings of the option that takes them
    spaced: bool = False  # pairs: KEY VALUE, not KEY=VALUE
    edits: list[dict[str, Any]] = field(default_factory=list)  # code: the fields of each Edit

    @property
    def on_command_line(self) -> bool:
        return self.parser not in ("config", "code", "env", "wandb", "eval")

    @property
    def leaf(self) -> str:
        return normal_name(self.name).rpartition(".")[2]

    def __str__(self) -> str:
        return self.spellings[0]

    def found_in(self, words: Sequence[str]) -> Iterator[tuple[range, Value]]:
        """Where the words give this flag, and its value there."""
        names = {normal_name(spelling) for spelling in self.spellings}
        bare = self.parser == "unknown" or not str(self).startswith("-")
        for at, word in enumerate(words):
            head, equals, value = word.partition("=")
            dashed, one = word.startswith("-"), range(at, at + 1)
            if word[:2] in self.spellings and re.fullmatch(r"-\w[\d.]+", word):
                yield one, word[2:]
            elif normal_name(head) not in names or not (dashed or (bare and equals)):
                continue
            elif equals:
                yield one, value
            elif self.switch or at + 1 == len(words) or words[at + 1].startswith("--"):
                yield one, word not in (self.off or [])
            else:
                yield range(at, at + 2), words[at + 1]

    def words(self, value: Value, spaced: bool = False) -> list[str]:
        if value is None:
            return []
        if self.switch:
            return (self.on if value else self.off) or []
        if self.parser == "pairs":
            text = self.text(value)
            pair = [self.name, text] if self.spaced else [f"{self.name}={text}"]
            return [*self.after[:1], *pair] if self.lists == "repeat" else pair
        if isinstance(value, str) and self.is_several_words(value):
            return [str(self), *value.split()]
        if isinstance(value, list) and self.lists == "repeat":
            return [word for item in value for word in self.words(item, spaced)]
        if isinstance(value, list) and self.lists == "words":
            # argparse takes a lone -1e-05 for a flag, but not -0.00001
            items = (f"{Decimal(repr(v)):f}" if is_number(v) else self.text(v) for v in value)
            return [str(self), *items]
        return self.assign(self.text(value), spaced)

    def is_several_words(self, text: str) -> bool:
        """`50 50`, for an option that takes several words."""
        return self.lists == "words" and len(text.split()) > 1 and text not in self.choices

    def assign(self, text: str, spaced: bool) -> list[str]:
        flag = str(self)
        if self.parser == "click" and len(flag) == 2:  # click reads -b=8 as "=8"
            return [flag, text]
        mistaken = self.parser != "unknown" and text.startswith("-")
        apart = spaced and flag.startswith("-") and not mistaken
        return [flag, text] if apart else [f"{flag}={text}"]

    def typed(self, value: Value) -> Value:
        """A number in the type that the script wants: 16.0 is no int, and to some 1 is no float."""
        if self.type == "int" and isinstance(value, bool | float) and value == int(value):
            return int(value)
        if self.type == "float" and is_number(value) and self.parser in ("globals", "config"):
            return float(value)
        return value

    def text(self, value: Value) -> str:
        value = self.typed(value)
        if self.parser == "hydra":
            return _hydra_text(value)
        if isinstance(value, bool):
            if self.parser == "argparse" and self.type == "bool":
                return "True" if value else ""  # bool("False") is true
            if self.parser == "env" and self.default in ("0", "1"):  # as the script's default
                return str(int(value))
            if self.parser == "env" and self.default in ("true", "false"):
                return str(value).lower()
            named = (str(one) for one in self.choices if str(one).lower() == str(value).lower())
            return next(named, str(value))
        if isinstance(value, list):
            has_commas = isinstance(self.default, str) and re.match(r"[^\[(]*,", self.default)
            if has_commas or self.lists == "commas":
                return ",".join(map(self.text, value))
            return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
        if isinstance(value, float) and not str(self).startswith("-"):
            return yaml_float(value)
        return str(value)


def _hydra_text(value: Value) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_hydra_text, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    special = value.lower() in ("true", "false", "null", "inf", "nan")
    if re.fullmatch(r"[A-Za-z/][\w./-]*", value, re.ASCII) and not special:
        return value
    # Backslashes count only before a quote, an interpolation or the end.
    escaped = re.sub(r"(\\*)('|\$\{)", r"\1\1\\\2", value)
    return "'" + re.sub(r"(\\+)\Z", r"\1\1", escaped) + "'"
