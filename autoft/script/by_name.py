"""The user's modules that a script imports by a name that it builds, as in `"nets." + args.net`."""

import ast
import itertools
import re
from pathlib import Path

from autoft.core.flag import normal_name
from autoft.core.space import Value
from autoft.core.syntax import called, literal
from autoft.script.literals import path_of
from autoft.script.script import Script
from autoft.script.source import SourceCode
from autoft.script.variables import read_variables

Fragment = str | ast.expr  # text, or what stands for text
_MAX_DEPTH = 5


def imported_by_name(script: Script) -> list[Path]:
    source = script.training_source
    files: list[Path] = []
    for call in source.calls("import_module|__import__"):
        if not call.args or literal(call.args[0]):  # code.py reads that one as a config
            continue
        values, parts = _values(script), _parts(call.args[0], source)
        for by_name in (True, False):  # a name may pass through a function, and change on the way
            choices = [_texts(part, values, by_name) for part in parts]
            names = map("".join, itertools.islice(itertools.product(*choices), 2000))
            if found := [file for name in names for file in _files(name, call, source)]:
                files += found
                break
    return list(dict.fromkeys(files))


def _values(script: Script) -> dict[str, list[Value]]:
    """By the last part of a name. Each later origin overrules those before it."""
    values: dict[str, list[Value]] = {"": [*script.words]}
    source = script.training_source
    for call in source.calls("add_argument"):  # behind a wrapper, the probe has not seen them
        defaults = [literal(keyword.value) for keyword in call.keywords if keyword.arg == "default"]
        values |= {normal_name(str(literal(arg))): defaults for arg in call.args}
    for node in source.nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value and literal(node.value):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            values.setdefault(_leaf(path_of(target)), []).append(literal(node.value))
    values |= {normal_name(name): [value] for name, value in read_variables(script).items()}
    values |= {key.leaf: [key.default] for keys in script.named_configs.values() for key in keys}
    words = [*(script.shell.code.split() if script.shell else []), *script.args]
    for flag, value in itertools.pairwise(part for word in words for part in word.split("=")):
        if flag.startswith("--"):
            values[_leaf(flag)] = [value.strip("'\"")]
    values |= {flag.leaf: [script.given(flag) or flag.default] for flag in script.options}
    for name, chosen in script.chosen.items():
        options = [
            flag.leaf
            for flag in script.flags
            if normal_name(name) in map(normal_name, flag.spellings)
        ]
        values |= dict.fromkeys(options or [_leaf(name)], chosen)
    return values


def _leaf(name: str) -> str:
    return normal_name(name).rpartition(".")[2]


def _parts(node: ast.expr, source: SourceCode, depth: int = 0) -> list[Fragment]:
    def inside(*nodes: ast.expr) -> list[Fragment]:
        return [part for one in nodes for part in _parts(one, source, depth + 1)]

    def filled(text: str, gap: str, nodes: list[ast.expr]) -> list[Fragment]:
        pairs = itertools.zip_longest(re.split(gap, text), map(inside, nodes))
        return [part for before, after in pairs for part in (before or "", *(after or []))]

    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.JoinedStr(values=nodes):
            return inside(*nodes)
        case ast.FormattedValue(value=value):
            return inside(value)
        case ast.BinOp(op=ast.Add()):
            return inside(node.left, node.right)
        case ast.BinOp(left=ast.Constant(value=str(text)), op=ast.Mod(), right=right):
            return filled(text, "%s", getattr(right, "elts", [right]))
        case ast.Call(func=ast.Attribute(value=ast.Constant(value=str(text)), attr="format")):
            return filled(text, r"\{\w*\}", [*node.args, *(k.value for k in node.keywords)])
        case ast.Call(func=ast.Attribute(value=value)) if called(node) in ("lower", "strip"):
            return inside(value)
        case ast.Name(id=name) if depth < _MAX_DEPTH and name in source.set_once:
            return inside(source.set_once[name])
    return [node]


def _texts(part: Fragment, values: dict[str, list[Value]], by_name: bool) -> list[str]:
    if isinstance(part, str):
        return [part]
    name = _leaf(path_of(part))
    found = values.get(name, []) if by_name and name else []
    found = found if by_name else [value for some in values.values() for value in some]
    texts = [text for text in found if isinstance(text, str) and re.fullmatch(r"[\w.-]+", text)]
    return list(dict.fromkeys([*texts, *map(str.lower, texts)]))


def _files(name: str, call: ast.Call, source: SourceCode) -> list[Path]:
    roots = source.roots
    if name.startswith("."):
        package = literal([*call.args, *(keyword.value for keyword in call.keywords)][-1])
        if isinstance(package, str):
            name = package + name
        else:  # __package__ or __name__
            roots = [file.parent for file, tree in source.modules.items() if call in ast.walk(tree)]
    paths = (root.joinpath(*name.split(".")) for root in roots)
    files = (file for path in paths for file in (Path(f"{path}.py"), path / "__init__.py"))
    return [*filter(Path.is_file, files)][:1] if len(name) < 200 else []
