"""params.yaml: the search space, and options at its top."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoft.core.errors import InputError, suggest
from autoft.core.options import OPTIONS, convert_options
from autoft.core.space import Space
from autoft.storage.paramfile.document import Section, read_document
from autoft.storage.paramfile.entries import read_space


@dataclass(frozen=True)
class ParamFile:
    space: Space
    options: dict[str, Any]
    places: dict[str, str]  # the file and line of each parameter


def read_params(source: str | os.PathLike[str] | Mapping[str, Any]) -> ParamFile:
    top = Section.of(
        source if isinstance(source, Mapping) else read_document(Path(source)), "params"
    )
    known = ["param_list", *OPTIONS]
    for word in top:
        if word not in known:
            raise InputError(f"{top.at(word)}: unknown key '{word}'{suggest(word, known)}")
    entries = top.pop("param_list", None)
    if not isinstance(entries, list | tuple) or not entries:
        raise InputError(f"{top.at('param_list')}: param_list must list one parameter at least")
    options = convert_options(top, lambda word: f"{top.at(word)}: {word}")
    space, places = read_space(entries, top.at("param_list"))
    return ParamFile(space, options, places)
