"""A script's own YAML or JSON file, copied with some keys replaced.

The file is edited as nodes and never loaded, so every other value keeps its tag and its spelling.
"""

import copy
import json
import os
from collections.abc import Iterator
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from autoft.core.errors import InputError
from autoft.core.flag import Flag, yaml_float
from autoft.core.space import Params, Value
from autoft.storage.paramfile import nodes

CONFIG_SUFFIXES = (".yaml", ".yml", ".json")
_TAG = "tag:yaml.org,2002:"


def read_config(name: str) -> tuple[str, list[Flag]]:
    """The file's text, and each of its dotted keys."""
    path = Path(name)
    if path.suffix.lower() not in CONFIG_SUFFIXES:
        raise InputError(f"{name}: --config_file takes a .yaml, .yml or .json file")
    try:
        if path.stat().st_size > nodes.MAX_BYTES:
            raise InputError(f"{name}: a config file may be 1 MB at most")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{name}: cannot read the config file: {error.strerror}") from None
    except UnicodeError as error:
        raise InputError(f"{name}:1: {error}") from None
    keys = {}
    for key, node in _walk(_root(name, text), ""):
        value = nodes.scalar(node) if isinstance(node, ScalarNode) else None
        kind = "float" if isinstance(value, float) else ""
        keys[key] = Flag(key, [key], "config", kind, value)
    return text, list(keys.values())


def names_neighbour(name: str, text: str) -> bool:
    """Whether it names another config by a path from its own folder."""
    values = (node.value for _, node in _walk(_root(name, text), "") if type(node) is ScalarNode)
    configs = (x for x in values if x.lower().endswith(CONFIG_SUFFIXES) and not os.path.isabs(x))
    return any(os.path.isfile(Path(name).parent / config) for config in configs)


def edited(name: str, text: str, values: Params) -> str:
    root = _root(name, text)
    for key, value in values.items():
        _set(root, key, _node(value))
    if nodes.is_json(name):
        return _as_json(root, "\n") + "\n"
    return str(yaml.serialize(root, allow_unicode=True, width=2**30))


def _root(name: str, text: str) -> Node:
    root = nodes.parse(text.encode(), name)
    if not isinstance(root, MappingNode):
        raise InputError(f"{name}:1: expected keys and values")
    return root


def _children(node: Node) -> dict[str, Node]:
    if isinstance(node, SequenceNode):
        return {str(at): item for at, item in enumerate(node.value)}
    if isinstance(node, MappingNode):
        return {key.value: value for key, value in nodes.pairs(node) if isinstance(key, ScalarNode)}
    return {}


def _walk(node: Node, prefix: str) -> Iterator[tuple[str, Node]]:
    for key, child in _children(node).items():
        yield prefix + key, child
        yield from _walk(child, f"{prefix}{key}.")


def _set(parent: Node, path: str, new: Node, shared: bool = False) -> None:
    """Like an edit by hand: a change to an anchor reaches its aliases, but not the reverse."""
    children = _children(parent)
    heads = [key for key in children if f"{path}.".startswith(f"{key}.")]  # a key may hold dots
    key = max(heads, key=len, default=path)
    child = children.get(key, new)
    shared = shared or not _is_written_in(parent, key, child)
    if shared:
        child = copy.copy(child)
        child.value = copy.copy(child.value)
    if key != path:
        _set(child, path.removeprefix(f"{key}."), new, shared)
    elif type(child) is type(new):
        vars(child).update(vars(new))  # in place, for its aliases
    else:
        child = new
    _put(parent, key, child)


def _is_written_in(parent: Node, key: str, child: Node) -> bool:
    """False for an alias or a merged key, whose node is written earlier in the file."""
    if isinstance(parent, SequenceNode):
        start = parent.start_mark
    elif (at := _index(parent, key)) is not None:
        start = parent.value[at][0].start_mark
    else:
        return False
    return bool(start and child.start_mark and child.start_mark.index >= start.index)


def _put(parent: Node, key: str, child: Node) -> None:
    if isinstance(parent, SequenceNode):
        parent.value[int(key)] = child
    elif (at := _index(parent, key)) is not None:
        parent.value[at] = (parent.value[at][0], child)
    else:
        parent.value.append((ScalarNode(_TAG + "str", key), child))


def _index(mapping: Node, key: str) -> int | None:
    """Of a key that is written twice, the last counts."""
    return max((at for at, pair in enumerate(mapping.value) if pair[0].value == key), default=None)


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
