"""The parameter file as plain data that remembers its lines."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from autoft.core.errors import InputError
from autoft.core.options import option_name
from autoft.storage.paramfile import nodes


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
            content = file.read(nodes.MAX_BYTES + 1)
    except OSError as error:
        hint = "" if path.exists() else "; `autoft init SCRIPT` drafts one"
        raise InputError(
            f"{path}: cannot read the parameter file: {error.strerror}{hint}"
        ) from None
    if len(content) > nodes.MAX_BYTES:
        raise InputError(f"{path}: a parameter file may be 1 MB at most")
    root = nodes.parse(content, str(path))
    data = _as_data(root, str(path)) if root else None
    if not isinstance(data, Section):
        raise InputError(f"{path}:1: expected 'param_list:' and a list of parameters under it")
    return data


def _as_data(node: yaml.Node, name: str) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return nodes.scalar(node)
    if not isinstance(node, yaml.MappingNode):
        return [_as_data(item, name) for item in node.value]
    rows = []
    for key, value in nodes.pairs(node):
        place = nodes.place_of(key, name)
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{place}: a key must be a plain word")
        rows.append((key.value, _as_data(value, name), place))
    return Section(nodes.place_of(node, name), rows)
