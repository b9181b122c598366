"""YAML or JSON as plain data that remembers its lines.

Scalars are read as people mean them: `1e-5` is a number, while `no` and `010` stay text.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from autoft.core.errors import InputError
from autoft.core.options import option_name

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # counted with aliases expanded
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_INT = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_FLOAT = re.compile(r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)")


class Section(dict[str, Any]):
    """A mapping that knows where it and its keys were written."""

    def __init__(self, place: str, rows: Iterable[tuple[str, Any, str]]) -> None:
        self.place = place
        self.places: dict[str, str] = {}
        for word, value, at in rows:
            if word in self:
                raise InputError(f"{at}: '{word}' is given twice")
            self[word], self.places[word] = value, at

    def at(self, word: str) -> str:
        return self.places.get(word, self.place)

    @classmethod
    def of(cls, data: Any, place: str) -> "Section":
        """A mapping of autoft's own keys, which may be typed in any case and with dashes."""
        if not isinstance(data, Mapping):
            raise InputError(f"{place}: expected keys and values, such as 'name: lr', not {data!r}")
        source = data if isinstance(data, Section) else cls(place, [])
        rows = [(option_name(str(word)), value, source.at(word)) for word, value in data.items()]
        return cls(source.place, rows)


def read_document(path: Path) -> Section:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        hint = "" if path.exists() else "; `autoft init SCRIPT` drafts one"
        raise InputError(
            f"{path}: cannot read the parameter file: {error.strerror}{hint}"
        ) from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: a parameter file may be 1 MB at most")
    if path.suffix.lower() == ".json":
        content = content.replace(b"\t", b" ")  # YAML reads any JSON but for its tabs
    try:
        root = yaml.compose(content, Loader=yaml.BaseLoader)
        data = _plain(root, path, Counter()) if root else None
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_message(path, error)) from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise InputError(f"{path}:{line}: not text ({error.reason}); save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}:1: nested too deeply, or an alias contains itself") from None
    if not isinstance(data, Section):
        raise InputError(f"{path}:1: expected 'param_list:' and a list of parameters under it")
    return data


def _syntax_message(path: Path, error: yaml.MarkedYAMLError) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    problem = "indent with spaces, not tabs" if r"'\t'" in str(error.problem) else error.problem
    begun = error.context_mark.line + 1 if error.context_mark else line
    return f"{path}:{line}: {problem}" + (f" ({error.context}, line {begun})" * (begun != line))


def _plain(node: yaml.Node, path: Path, counter: Counter[str]) -> Any:
    def place(part: yaml.Node) -> str:
        return f"{path}:{part.start_mark.line + 1}"

    counter.update(values=1, size=len(node.value))
    if counter["values"] > MAX_VALUES or counter["size"] > MAX_BYTES:
        raise InputError(f"{place(node)}: over 100,000 values or 1 MB once aliases are expanded")
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else _scalar(node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, path, counter) for item in node.value]
    rows = []
    for word, value in node.value:
        if not isinstance(word, yaml.ScalarNode):
            raise InputError(f"{place(word)}: a key must be a plain word")
        rows.append((word.value, _plain(value, path, counter), place(word)))
    return _merged(Section(place(node), rows))


def _scalar(text: str) -> Any:
    if _INT.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else _WORDS.get(text.lower(), text)


def _merged(table: Section) -> Section:
    bases = table.pop("<<", [])
    for base in bases if isinstance(bases, list) else [bases]:
        if not isinstance(base, Section):
            raise InputError(f"{table.at('<<')}: '<<' must name a mapping")
        for word, value in base.items():
            table.setdefault(word, value)
    return table
