"""params.yaml: the search space, and options at its top."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from autoft.core.errors import InputError, suggest
from autoft.core.options import OPTIONS, convert_options
from autoft.core.space import Space
from autoft.storage.paramfile.document import Section, read_document
from autoft.storage.paramfile.entries import read_space
from autoft.storage.paramfile.sweep import Sweep


@dataclass(frozen=True)
class ParamFile:
    space: Space
    options: dict[str, Any]
    places: dict[str, str]  # the file and line of each parameter
    args: list[str] = field(default_factory=list)  # for the script, from a sweep file's command
    notes: list[str] = field(default_factory=list)  # for the plan: what a sweep file asks in vain
    path: str = ""  # absolute; none for a dict


ParamSource = str | os.PathLike[str] | Mapping[str, Any] | ParamFile


def read_params(source: ParamSource) -> ParamFile:
    if isinstance(source, ParamFile):
        return source
    if not isinstance(source, Mapping):
        return replace(read_params(read_document(Path(source))), path=os.path.abspath(source))
    top = Section.of(source, "params")
    if "parameters" in top and "param_list" not in top:
        sweep = Sweep(top)
        return replace(_read(sweep.top), args=sweep.args, notes=sweep.notes)
    return _read(top)


def _read(top: Section) -> ParamFile:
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
