"""A script's own YAML or JSON file, copied with some keys replaced.

The file is edited as nodes and never loaded, so every other value keeps its tag and its spelling.
"""

import copy
import json
import re
from collections.abc import Iterator
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from autoft.core.errors import InputError
from autoft.core.flag import Flag, yaml_float
from autoft.core.space import Params, Value

MAX_BYTES = 1_000_000
MAX_KEYS = 20_000
_TAG = "tag:yaml.org,2002:"


def read_config(name: str) -> tuple[str, list[Flag]]:
    """The file's text, and each of its dotted keys."""
    try:
        if Path(name).suffix.lower() not in (".yaml", ".yml", ".json"):
            raise InputError(f"{name}: --config_file takes a .yaml, .yml or .json file")
        if Path(name).stat().st_size > MAX_BYTES:
            raise InputError(f"{name}: a config file may be 1 MB at most")
        text = Path(name).read_text(encoding="utf-8-sig")
        root = _compose(name, text)
        flags: dict[str, Flag] = {}
        for count, (key, node) in enumerate(_walk(root, "")):
            if count > MAX_KEYS:
                raise InputError(f"{name}: over {MAX_KEYS:,} keys once aliases are expanded")
            value = plain_value(node)
            kind = "float" if isinstance(value, float) else ""
            flags[key] = Flag(key, [key], "config", kind, value)
    except OSError as error:
        raise InputError(f"{name}: cannot read the config file: {error.strerror}") from None
    except (UnicodeError, yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or error
        raise InputError(f"{name}:{mark.line + 1 if mark else 1}: {problem}") from None
    return text, list(flags.values())


def edited(name: str, text: str, values: Params) -> str:
    root = _compose(name, text)
    for key, value in values.items():
        _set(root, key, _node(value))
    if _is_json(name):
        return _as_json(root, "\n") + "\n"
    return str(yaml.serialize(root, allow_unicode=True, width=2**30))


def plain_value(node: Node) -> Value:
    if not isinstance(node, ScalarNode):
        return None
    return node.value if node.style else read_scalar(node.value)


def read_scalar(text: str) -> Value:
    """A number, a truth value or null where the text is one."""
    if text.lower() in ("true", "false", "null"):
        return json.loads(text.lower())
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,99})", text):
        return int(text)
    real = re.fullmatch(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?", text)
    return float(text) if real else text


def _is_json(name: str) -> bool:
    return name.lower().endswith(".json")


def _compose(name: str, text: str) -> Node:
    # YAML reads any JSON but for its tabs.
    root = yaml.compose(text.replace("\t", " ") if _is_json(name) else text, yaml.SafeLoader)
    if not isinstance(root, MappingNode):
        raise InputError(f"{name}:1: expected keys and values")
    return root


def _children(node: Node) -> dict[str, Node]:
    if isinstance(node, SequenceNode):
        return {str(at): item for at, item in enumerate(node.value)}
    found: dict[str, Node] = {}
    for key, value in node.value if isinstance(node, MappingNode) else []:
        if key.value == "<<":
            for base in value.value if isinstance(value, SequenceNode) else [value]:
                found = _children(base) | found
        elif isinstance(key, ScalarNode):
            found[key.value] = value
    return found


def _walk(node: Node, prefix: str) -> Iterator[tuple[str, Node]]:
    for key, child in _children(node).items():
        yield prefix + key, child
        yield from _walk(child, f"{prefix}{key}.")


def _set(parent: Node, path: str, new: Node, shared: bool = False) -> None:
    """As a hand would edit it: aliases follow their anchor, but an anchor ignores its aliases."""
    children = _children(parent)
    heads = (key for key in children if f"{path}.".startswith(f"{key}."))
    key = max(heads, key=len, default=path)
    child = children.get(key, new)
    if isinstance(parent, SequenceNode):
        at: int | None = int(key)
        before = parent.start_mark
    else:
        at = max((n for n, pair in enumerate(parent.value) if pair[0].value == key), default=None)
        before = None if at is None else parent.value[at][0].start_mark
    if shared or not before or not child.start_mark or child.start_mark.index < before.index:
        shared, child = True, copy.copy(child)
        child.value = copy.copy(child.value)
    if key != path:
        _set(child, path.removeprefix(f"{key}."), new, shared)
    elif type(child) is type(new):
        vars(child).update(vars(new))
    else:
        child = new
    if at is None:
        parent.value.append((ScalarNode(_TAG + "str", key), child))
    else:
        parent.value[at] = (
            child if isinstance(parent, SequenceNode) else (parent.value[at][0], child)
        )


def _node(value: Value) -> Node:
    if isinstance(value, list):
        return SequenceNode(_TAG + "seq", [_node(item) for item in value], flow_style=True)
    if isinstance(value, str):
        return ScalarNode(_TAG + "str", value, style='"')
    if isinstance(value, float):
        return ScalarNode(_TAG + "float", yaml_float(value))
    kind = "null" if value is None else type(value).__name__
    return ScalarNode(_TAG + kind, json.dumps(value))


def _as_json(node: Node, margin: str) -> str:
    """Not json.dumps, whose 1e-05 is text to a script that reads its JSON as YAML."""
    if isinstance(node, ScalarNode):
        return json.dumps(node.value) if node.style else str(node.value)
    if isinstance(node, SequenceNode):
        return f"[{', '.join(_as_json(item, margin) for item in node.value)}]"
    inner = margin + "  "
    pairs = (f"{inner}{json.dumps(k.value)}: {_as_json(v, inner)}" for k, v in node.value)
    return "{" + ",".join(pairs) + margin + "}"
