"""YAML or JSON as a tree of nodes. The parameter file and a script's config are both read here.

Scalars are read as people mean them: `1e-5` is a number, while `no` and `010` stay text.
"""

import re
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from autoft.core.errors import InputError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # counted with aliases expanded
_NO_BREAK_SPACE = "\xa0".encode()
_WORDS = {"true": True, "false": False, "null": None}
_INT = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_FLOAT = re.compile(r"[-+]?(([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)")


def is_json(name: str) -> bool:
    return name.lower().endswith(".json")


def parse(content: bytes, name: str) -> Node | None:
    """The root of a file's tree, which is safe to walk. None for an empty file."""
    if is_json(name):
        content = content.replace(b"\t", b" ")  # YAML reads any JSON but for its tabs
    try:
        root: Node | None = yaml.compose(content, Loader=yaml.SafeLoader)
        if root:
            _check_tree(root, name)
    except yaml.MarkedYAMLError as error:
        message = _syntax_message(name, error)
        if _NO_BREAK_SPACE in content:  # as in text that is copied from a web page
            line = content.count(b"\n", 0, content.index(_NO_BREAK_SPACE)) + 1
            message += f"; line {line} has a no-break space, so type a plain one there"
        raise InputError(message) from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise InputError(f"{name}:{line}: not text ({error.reason}); save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{name}:1: nested too deeply, or an alias contains itself") from None
    return root


def place_of(node: Node, name: str) -> str:
    return f"{name}:{node.start_mark.line + 1}"


def pairs(node: MappingNode) -> list[tuple[Node, Node]]:
    """A mapping's keys and values, followed by those that `<<` merges into it."""
    found = [(key, value) for key, value in node.value if key.value != "<<"]
    for base in _bases(node):
        assert isinstance(base, MappingNode)
        taken = [key.value for key, _ in found]
        found += [(key, value) for key, value in pairs(base) if key.value not in taken]
    return found


def scalar(node: ScalarNode) -> Any:
    if node.style:  # quoted, or a block of text
        return node.value
    return None if node.value in ("", "~") else read_scalar(node.value)


def read_scalar(text: str) -> Any:
    """A number, a truth value or None where the text is one, else the text."""
    if _INT.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    return _WORDS.get(text.lower(), text)


def _bases(node: MappingNode) -> list[Node]:
    bases: list[Node] = []
    for key, value in node.value:
        if key.value == "<<":
            bases += value.value if isinstance(value, SequenceNode) else [value]
    return bases


def _check_tree(root: Node, name: str) -> None:
    """Refuses a tree that aliases make endless or huge, and a `<<` that names no mapping."""
    values = size = 0

    def visit(node: Node) -> None:
        nonlocal values, size
        values += 1
        size += len(node.value)
        if values > MAX_VALUES or size > MAX_BYTES:
            problem = "over 100,000 values or 1 MB once aliases are expanded"
            raise InputError(f"{place_of(node, name)}: {problem}")
        if isinstance(node, SequenceNode):
            for item in node.value:
                visit(item)
        elif isinstance(node, MappingNode):
            if not all(isinstance(base, MappingNode) for base in _bases(node)):
                raise InputError(f"{place_of(node, name)}: '<<' must name a mapping")
            for _, value in node.value:
                visit(value)

    visit(root)


def _syntax_message(name: str, error: yaml.MarkedYAMLError) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    problem = "indent with spaces, not tabs" if r"'\t'" in str(error.problem) else error.problem
    message = f"{name}:{line}: {problem}"
    if error.context_mark and error.context_mark.line + 1 != line:
        message += f" ({error.context}, line {error.context_mark.line + 1})"
    return message
