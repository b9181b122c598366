"""Finds the place in the user's code that a name means, and makes a Flag of it."""

import ast
import codecs
import io
import os
import re
import sys
import tokenize
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from autoft.core.errors import InputError
from autoft.core.flag import Edit, Flag
from autoft.core.space import Value, is_number
from autoft.core.syntax import literal
from autoft.frameworks import FRAMEWORKS, Framework
from autoft.script import library
from autoft.script.argv import word_in
from autoft.script.literals import SYNONYMS, Site, SiteFinder, path_of, value_of
from autoft.script.notebook import cell_and_line, is_notebook
from autoft.script.script import Script
from autoft.script.source import names_in, read_module
from autoft.storage.paramfile.nodes import read_scalar

MAX_LISTED = 12
_INSTALLED = {"site-packages", "dist-packages", "torch", "datasets"}
_INSTALLED |= {name for framework in FRAMEWORKS for name in framework.library_folders}
_STEPS_OR_RATIO = tuple(name for framework in FRAMEWORKS for name in framework.steps_or_ratio)
_SETTINGS_FILES = (".cfg", ".conf", ".config", ".gin", ".ini", ".properties", ".toml")
_SETTING = re.compile(
    r"^[ \t]*(?:\[(?P<section>[\w.-]+)\]"
    r"|(?P<name>[\w.-]+)[ \t]*[=:][ \t]*(?P<value>[-+.\deE]+)(?=[ \t\r]*(?:[#;]|$)))",
    re.M | re.A,
)


@dataclass(frozen=True)
class CodePlace:
    """Where a value can be written."""

    names: tuple[str, ...]  # dotted; any tail of one names the place
    kind: str  # as a Site's, or shell, or library for a setting that the code leaves out
    value: Value  # the script's own; None if unknown
    line: str  # its number, or cell3:1 in a notebook
    edit: Edit

    @property
    def name(self) -> str:
        return self.names[0].rpartition(".")[2]

    @property
    def where(self) -> str:
        return f"{self.edit.file}:{self.line}"


T = TypeVar("T", Site, CodePlace)


class CodeIndex:
    def __init__(self, script: Script) -> None:
        self._script, self._source = script, script.training_source
        self._finder = SiteFinder(self._source)
        self.contents: dict[str, bytes] = {}  # of the files that have places
        if script.notebook and script.program.file:
            self.contents[os.path.relpath(script.program.file)] = script.notebook.script.encode()

    def written(self, name: str, options_too: bool = False) -> list[CodePlace]:
        """The places of the literals with this name. `Adam(lr=RATE)` leads to that of RATE."""
        sites = [site for site in self._sites if options_too or site.kind != "option"]
        literals = [site for site in sites if site.is_literal]
        shell = [place for place in self._shell_places if options_too or place.kind != "option"]
        if outside := _named(name, shell) or _named(name, self._settings_places):
            return outside
        # A word of sys.argv overrules a literal, unless the command leaves that word out.
        words = self._words
        known = [site for site in words if words[site] is not None]
        if found := _named(name, known) or _named(name, literals) or _named(name, list(words)):
            return [self._place(site) for site in found]
        literals += words
        followed: list[Site] = []
        for site in _named(name, [site for site in sites if site.call]):
            read = path_of(site.node).split(".")
            tails = (".".join(read[at:]) for at in range(len(read)))
            followed += next(filter(None, (_named(tail, literals, True) for tail in tails)), [])
        unset = [site for site in sites if self._can_be_replaced(site)]
        return [self._place(site) for site in dict.fromkeys(followed or _named(name, unset))]

    def _can_be_replaced(self, site: Site) -> bool:
        """A computed constant or library setting, or an argument that is None.

        Not `lr = schedule(step)`: its value is meant to change during the training.
        """
        if site.kind in ("variable", "field") and site.name.isupper():
            return True
        if not site.call or path_of(site.node):
            return False
        is_setting = library.has_settings(self._source.dotted_name(site.call))
        return is_setting or isinstance(site.node, ast.Constant)

    def positional(self) -> list[CodePlace]:
        """What is read from sys.argv by its position."""
        return [self._place(site) for site in self._words]

    def computed(self, name: str) -> list[CodePlace]:
        """Variables and fields of this name that are given no literal."""
        sites = [site for site in self._sites if site.kind in ("variable", "field")]
        return [self._place(site) for site in _named(name, sites) if not site.is_literal]

    def left_out(self, name: str) -> list[CodePlace]:
        """The calls to a library that could be given this setting."""
        places = _named(name, self._library_places)
        steps = re.sub(r"(?i)ratio$", "steps", name)
        if not places and steps != name and steps.lower().endswith(_STEPS_OR_RATIO):
            return self.written(steps) or _named(steps, self._library_places)
        return places

    def seeds(self) -> list[CodePlace]:
        """Everything that seeds the training. A data split keeps its own seed."""
        places = []
        for site in self._sites:
            if not re.fullmatch(
                r"(?i)((random|manual|rng|fix|fixed|global|my)_?)?seed(_value)?", site.name
            ):
                continue
            callee = self._source.dotted_name(site.call) if site.call else ""
            splits = re.search(r"(?i)split|shuffle|sample|fold", callee)
            if type(value_of(site.node)) is int and not splits:
                places.append(self._place(site))
        return places + self.training_settings("seed")

    def training_settings(self, name: str) -> list[CodePlace]:
        """As `left_out`, for a setting that every release of a training's config class has."""
        return [
            self._insertion(file, one, name, None)
            for file, one in self._library_calls
            if any(framework.training_configs.fullmatch(one.callee) for framework in FRAMEWORKS)
            if name not in one.given
            if all(keyword.arg for keyword in one.call.keywords)  # ** may hold it
        ]

    def config_keys(self) -> list[str]:
        """The dotted keys of the config files in Python."""
        files = self._config_modules()
        return [site.names[-1].partition(".")[2] for site in self._sites if site.file in files]

    def names(self) -> list[str]:
        """For advice on a name that is not found."""
        literals = [site.name for site in self._sites if site.is_literal or site in self._words]
        places = [*self._shell_places, *self._settings_places]
        places += vars(self).get("_library_places", [])
        return [*literals, *(place.name for place in places)]

    @cached_property
    def _modules(self) -> dict[Path, ast.Module]:
        homes = [Path.cwd(), *(file.parent for file in list(self._source.modules)[:1])]
        own = {}
        for file, module in self._source.modules.items():
            below = [file.relative_to(home) for home in homes if file.is_relative_to(home)]
            is_main = module is self._source.main and self._script.program.is_own
            if is_main or (self._script.program.is_own and below and _is_own(below[0])):
                own[file] = module
        return own

    @cached_property
    def _sites(self) -> list[Site]:
        sites = []
        for file, module in self._modules.items():
            sites += self._finder.sites(file, module)
        for file in self._config_modules():
            sites += self._finder.sites(file, read_module(file), all_read=True)
        return sites

    @cached_property
    def _words(self) -> dict[Site, Value]:
        words = {site: word_in(site.node, self._script) for site in self._sites}
        return {site: word.value for site, word in words.items() if word}

    def _config_modules(self) -> list[Path]:
        """Python files that the command names, or that the script loads by name."""
        names = self._script.words
        for call in self._source.calls("exec|run_path|spec_from_file_location|fromfile"):
            names += sorted(names_in(call))
        for call in self._source.calls("import_module"):
            names += [f"{str(literal(arg)).replace('.', '/')}.py" for arg in call.args[:1]]
        files = [Path(name).absolute() for name in names if name.endswith(".py")]
        return [f for f in dict.fromkeys(files) if os.path.isfile(f) and f not in self._modules]

    @cached_property
    def _shell_places(self) -> list[CodePlace]:
        if not (shell := self._script.shell):
            return []
        file = os.path.relpath(shell.file)
        self.contents[file] = shell.content
        return [
            CodePlace((name,), kind, value, str(line), Edit(file, *span, form="shell"))
            for name, kind, value, line, span in shell.assignments()
        ]

    @cached_property
    def _settings_places(self) -> list[CodePlace]:
        """The numbers in a file of `name = value` lines that the command names."""
        places = []
        for word in dict.fromkeys(self._script.words):
            if not (word.lower().endswith(_SETTINGS_FILES) and os.path.isfile(word)):
                continue
            file = self._read(Path(word))
            text, section = self.contents[file].decode("latin-1"), ""  # so offsets are the file's
            for found in _SETTING.finditer(text):
                if found["section"]:
                    section = f"{found['section']}."
                elif is_number(value := read_scalar(found["value"])):
                    line = str(text.count("\n", 0, found.start()) + 1)
                    edit = Edit(file, *found.span("value"), form="shell")
                    places.append(CodePlace((section + found["name"],), "shell", value, line, edit))
        return places

    @cached_property
    def _library_calls(self) -> list[tuple[Path, library.LibraryCall]]:
        found = []
        for file, module in self._modules.items():
            for call in (node for node in ast.walk(module) if isinstance(node, ast.Call)):
                callee = self._source.dotted_name(call)
                if library.has_settings(callee):
                    given = frozenset(self._finder.arguments(call))
                    found.append((file, library.LibraryCall(callee, call, given)))
        return found

    @cached_property
    def _library_places(self) -> list[CodePlace]:
        callees = {one.callee for _, one in self._library_calls}
        python = self._script.program.python or [sys.executable]
        defaults = library.read_defaults(callees, python, self._script.gpus)
        places = [
            self._insertion(file, one, name, default)
            for file, one in self._library_calls
            for name, default in defaults[one.callee].items()
            if name not in one.given
        ]
        for site in self._sites:
            for framework in FRAMEWORKS:
                places += self._named_optimizer(framework, site)
        return places

    def _named_optimizer(self, framework: Framework, site: Site) -> list[CodePlace]:
        """`optimizer="adam"` has no place for a rate, so it becomes the optimizer that it names."""
        callee = site.call and framework.named_optimizer(
            self._source, site.call, site.name, site.node
        )
        if not callee:
            return []
        name = callee.rpartition(".")[2]
        place = self._place(site)
        edit = replace(place.edit, before=f"{callee}(learning_rate=", after=")")
        default = framework.optimizer_defaults(name)["learning_rate"]
        return [CodePlace((f"{name}.learning_rate",), "library", default, place.line, edit)]

    def _place(self, site: Site) -> CodePlace:
        node, file = site.node, self._read(site.file)
        start = self._offset(file, node.lineno, node.col_offset)
        end = self._offset(file, node.end_lineno or 0, node.end_col_offset or 0)
        value = self._words.get(site, value_of(node))
        edit = Edit(file, start, end, form="tuple" if isinstance(value, tuple) else "python")
        value = list(value) if isinstance(value, tuple) else value
        return CodePlace(site.names, site.kind, value, self._line(file, node.lineno), edit)

    def _insertion(
        self, path: Path, one: library.LibraryCall, name: str, default: Value
    ) -> CodePlace:
        """On an existing line, so that the line numbers of a traceback stay right."""
        call, file = one.call, self._read(path)
        if call.keywords:
            at = self._offset(file, call.keywords[0].lineno, call.keywords[0].col_offset)
            edit = Edit(file, at, at, f"{name}=", ", ")
        else:
            at = self._offset(file, call.end_lineno or 0, call.end_col_offset or 0) - 1
            last = call.args[-1] if call.args else call.func
            end = self._offset(file, last.end_lineno or 0, last.end_col_offset or 0)
            has_comma = b"," in re.sub(rb"#.*", b"", self.contents[file][end:at])
            if call.args and not has_comma:
                edit = Edit(file, at, at, f", {name}=")
            else:
                edit = Edit(file, at, at, f"{name}=", ", ")
        callee = one.callee.rpartition(".")[2]
        names = [f"{callee}.{name}"]
        if synonym := SYNONYMS.get((callee, name)):
            names.insert(0, f"{callee}.{synonym}")
        return CodePlace(tuple(names), "library", default, self._line(file, call.lineno), edit)

    def _read(self, path: Path) -> str:
        file = os.path.relpath(path)
        if file not in self.contents:
            self.contents[file] = path.read_bytes()
        return file

    def _offset(self, file: str, line: int, column: int) -> int:
        """In bytes of the file. The parser counts a column in bytes of UTF-8, after any BOM."""
        content = self.contents[file]
        bom = len(codecs.BOM_UTF8) if content.startswith(codecs.BOM_UTF8) else 0
        lines = content[bom:].splitlines(keepends=True)
        encoding = "utf-8" if bom else tokenize.detect_encoding(io.BytesIO(content).readline)[0]
        before = lines[line - 1].decode(encoding).encode()[:column].decode().encode(encoding)
        return bom + sum(map(len, lines[: line - 1])) + len(before)

    def _line(self, file: str, line: int) -> str:
        return cell_and_line(self.contents[file].decode(), line) if is_notebook(file) else str(line)


def pick(name: str, places: list[CodePlace]) -> list[CodePlace]:
    """The one place that a name means, or those that its `@` chooses."""
    base, _, selector = name.partition("@")
    if selector == "all":
        return places
    chosen = [
        place
        for place in places
        if not selector or {place.line, place.where, place.edit.file} & set(selector.split("+"))
    ]
    if len(chosen) == 1 or (chosen and selector):
        return chosen
    problem = f"'{base}' is set in {len(places)} places" if chosen else f"'{name}' fits no line"
    lines = [
        f"  {exact_name(base, place, places)}  ({place.where}: {describe(place)})"
        for place in places[:MAX_LISTED]
    ]
    raise InputError(
        f"{problem}. Write one of these names, or {base}@all to give them all one value:\n"
        + "\n".join(lines)
    )


def exact_name(name: str, place: CodePlace, among: list[CodePlace]) -> str:
    """A name for this place alone. One without a line number outlives edits to the file."""
    if len(among) == 1:
        return name
    for names in place.names:
        tail = ".".join(names.split(".")[-2:])
        if re.fullmatch(r"[A-Za-z_][\w.]+", tail) and _named(tail, among) == [place]:
            return tail
    one_file = len({other.edit.file for other in among}) == 1
    return f"{name}@{place.line if one_file else place.where}"


def describe(place: CodePlace) -> str:
    if place.kind == "library":
        return f"added to {place.names[0].rpartition('.')[0]}"
    return place.name if place.value is None else f"{place.name} = {place.value!r}"


def as_flag(places: list[CodePlace]) -> Flag:
    first = places[0]
    is_number_as_text = isinstance(first.value, str) and re.fullmatch(r"[\d.e-]+", first.value)
    kind = "str" if is_number_as_text else ""
    edits = [asdict(place.edit) for place in places]
    return Flag(first.name, [first.name], "code", kind, first.value, edits=edits)


def _is_own(path: Path) -> bool:
    return _INSTALLED.isdisjoint(path.with_suffix("").parts)


def _named(name: str, among: Sequence[T], same_case: bool = False) -> list[T]:
    """Those whose name ends like this one. Letter case counts only where it tells two apart."""
    tail = "." + name.replace("-", "_")

    def fitting(fold: Callable[[str], str]) -> list[T]:
        return [
            one
            for one in among
            if any(fold(f".{known}".replace("-", "_")).endswith(fold(tail)) for known in one.names)
        ]

    return fitting(str) or ([] if same_case else fitting(str.lower))
