"""The named values that are written in the user's Python files."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from autoft.core.formula import NoValueError, calculate
from autoft.core.space import Value
from autoft.core.syntax import called, literal
from autoft.frameworks import FRAMEWORKS
from autoft.script.source import SourceCode

TORCH_OPTIMIZER = re.compile(r"torch\.optim\.(\w+\.)?(?!\w*LR$|Reduce|Cosine)[A-Z]\w*")
SEEDING = re.compile(r"(manual_|set_|set_random_)?seed(_all|_everything)?")
# The names of positional arguments, for well-known calls.
_POSITIONS = [
    (TORCH_OPTIMIZER, ["params", "lr"]),
    *((framework.optimizers, ["learning_rate"]) for framework in FRAMEWORKS),
    (re.compile(r"(.*\.)?(Spatial)?Dropout(\d[dD])?"), ["dropout"]),
    (re.compile(r"(.*\.)?DataLoader"), ["dataset", "batch_size"]),
    (re.compile(rf"(.*\.)?{SEEDING.pattern}"), ["seed"]),
]
SYNONYMS = {("Dropout", "p"): "dropout"} | {
    argument: name for framework in FRAMEWORKS for argument, name in framework.synonyms.items()
}
_READS_ANY_VARIABLE = ("globals", "locals", "vars", "dir", "eval", "exec", "getattr")

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Site:
    """A place in a file that gives a name its value."""

    names: tuple[str, ...]  # dotted, as `config.optim.lr`; any tail of one names the site
    kind: str  # variable, field, entry, keyword, default, or option (an argparse default)
    file: Path
    node: ast.expr
    call: ast.Call | None = None  # of which it is an argument

    @property
    def name(self) -> str:
        return self.names[0].rpartition(".")[2]

    @property
    def is_literal(self) -> bool:
        return value_of(self.node) is not None


def value_of(node: ast.expr) -> Value:
    """Of a literal, or of arithmetic on literals such as `2**5`. None for anything else."""
    value = literal(node)
    if isinstance(value, bool | int | float | str | list | tuple):
        return value
    try:
        return calculate(node, {})
    except NoValueError:
        return None


def path_of(node: ast.expr) -> str:
    """`cfg.optim["lr"]` as `cfg.optim.lr`. Empty for other expressions."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=str(name))):
            parent = path_of(node.value)
            return f"{parent}.{name}" if parent else name
    return ""


class SiteFinder:
    """Leaves out what cannot reach the training, such as a default that every call replaces."""

    def __init__(self, source: SourceCode) -> None:
        self._source = source
        self._signatures: dict[str, list[list[str]]] = defaultdict(list)
        self._calls: dict[str, list[ast.Call]] = defaultdict(list)
        self._read = source.attributes | source.strings
        self._reads_any = "__dict__" in source.attributes or any(
            called(call) != "getattr" or not any(map(literal, call.args[1:2]))
            for call in source.calls_of(*_READS_ANY_VARIABLE)
        )
        for node in source.nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._read.add(node.id)
            elif isinstance(node, ast.alias):
                self._read.add(node.name)
            elif isinstance(node, ast.Call):
                self._calls[called(node)].append(node)
            elif isinstance(node, ast.ClassDef | Function):
                self._signatures[node.name].append(_parameters(node))

    def sites(self, file: Path, module: ast.Module, all_read: bool = False) -> list[Site]:
        """`all_read` is for a config file, whose variables are read by whatever loads it."""
        self._file, self._all_read = file, all_read or self._reads_any
        used = [node for node in module.body if not self._is_unused(node)]
        return list(self._in_body(used, file.stem, None))

    def arguments(self, call: ast.Call) -> dict[str, ast.expr]:
        """By name, as far as the names of its positions are known."""
        dotted = self._source.dotted_name(call)
        names = next((names for pattern, names in _POSITIONS if pattern.fullmatch(dotted)), [])
        own = self._signatures.get(called(call), [])
        if len(own) == 1 and (not names or isinstance(call.func, ast.Name)):
            names = own[0]
        if any(isinstance(arg, ast.Starred) for arg in call.args):
            names = []
        keywords = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        return dict(zip(names, call.args, strict=False)) | keywords

    def _is_unused(self, node: ast.stmt) -> bool:
        if not isinstance(node, ast.ClassDef | Function):
            return False
        if any("dataclass" not in ast.unparse(one) for one in node.decorator_list):
            return False  # a decorator may register it
        return not self._all_read and node.name not in self._read

    def _site(
        self, names: list[str], kind: str, node: ast.expr, call: ast.Call | None = None
    ) -> Site:
        return Site(tuple(names), kind, self._file, node, call)

    def _in_body(self, body: list[ast.stmt], scope: str, owner: str | None) -> Iterator[Site]:
        """`owner` is the class whose body this is."""
        for at, node in enumerate(body):
            if isinstance(node, ast.ClassDef):
                yield from self._in_body(node.body, f"{scope}.{node.name}", node.name)
            elif isinstance(node, Function):
                is_constructor = owner and node.name == "__init__"
                inner = scope if is_constructor else f"{scope}.{node.name}"
                yield from self._defaults(node, inner)
                yield from self._in_body(node.body, inner, None)
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                for target, value in _assigned(node):
                    yield from self._in_assignment(target, value, scope, owner, body[at + 1 :])
            else:
                yield from self._in_statement(node, scope)

    def _in_statement(self, node: ast.AST, scope: str) -> Iterator[Site]:
        for _, part in ast.iter_fields(node):
            items = part if isinstance(part, list) else [part]
            if items and isinstance(items[0], ast.stmt):
                yield from self._in_body(items, scope, None)
                continue
            for item in items:
                if isinstance(item, ast.expr):
                    yield from self._in_expression(item, scope)
                elif isinstance(item, ast.AST):
                    yield from self._in_statement(item, scope)

    def _in_assignment(
        self, target: ast.expr, value: ast.expr, scope: str, owner: str | None, rest: list[ast.stmt]
    ) -> Iterator[Site]:
        name = path_of(target).removeprefix("self.")
        path = f"{scope}.{name}"
        if owner:
            value = _field_default(value)
            kind, is_live = "field", not self._is_always_passed(owner, name)
        elif isinstance(target, ast.Name):
            is_read = self._all_read or name in self._read
            kind, is_live = "variable", is_read and not _is_overwritten(name, rest)
        else:
            kind, is_live = "entry", bool(name)
        is_unread_data = isinstance(value, ast.Dict) or _is_dict_call(value)
        if is_live:
            yield self._site([path], kind, value)
        if is_live or not is_unread_data:
            yield from self._in_expression(value, path)

    def _defaults(self, function: Function, scope: str) -> Iterator[Site]:
        given = function.args
        positional = [*given.posonlyargs, *given.args]
        pairs: list[tuple[ast.arg, ast.expr | None]] = []
        pairs += zip(positional[::-1], given.defaults[::-1], strict=False)
        pairs += zip(given.kwonlyargs, given.kw_defaults, strict=True)
        callee = scope.rpartition(".")[2]
        for arg, default in pairs:
            if default and not self._is_always_passed(callee, arg.arg):
                yield self._site([f"{scope}.{arg.arg}"], "default", default)

    def _is_always_passed(self, callee: str, name: str) -> bool:
        calls = self._calls.get(callee, [])
        return bool(calls) and all(name in self.arguments(call) for call in calls)

    def _in_expression(self, node: ast.expr, path: str) -> Iterator[Site]:
        if isinstance(node, ast.Call):
            yield from self._in_call(node, path)
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                name = literal(key) if key else None
                if isinstance(name, str):
                    yield self._site([f"{path}.{name}"], "entry", value)
                yield from self._in_expression(value, f"{path}.{name}" if name else path)
        elif isinstance(node, ast.List | ast.Tuple):
            for at, item in enumerate(node.elts):
                yield from self._in_expression(item, f"{path}.{at}")
        elif not isinstance(node, ast.JoinedStr):  # Python 3.11 misplaces the nodes inside one
            yield from self._in_statement(node, path)

    def _in_call(self, call: ast.Call, path: str) -> Iterator[Site]:
        callee, arguments = called(call), self.arguments(call)
        if callee == "add_argument":
            if "default" in arguments:
                yield self._site(_option_names(call), "option", arguments["default"])
            return
        for name, value in arguments.items():
            names = [f"{callee}.{name}", f"{path}.{name}"]
            if synonym := SYNONYMS.get((callee, name)):
                names.insert(0, f"{callee}.{synonym}")
            yield self._site(names, "entry" if _is_dict_call(call) else "keyword", value, call)
            yield from self._in_expression(value, f"{path}.{name}")
        for part in [call.func, *call.args, *(keyword.value for keyword in call.keywords)]:
            if part not in arguments.values():
                yield from self._in_expression(part, path)


def _is_dict_call(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and called(node) == "dict"


def _parameters(node: ast.ClassDef | Function) -> list[str]:
    """The names that positional arguments take."""
    if isinstance(node, Function):
        names = [arg.arg for arg in [*node.args.posonlyargs, *node.args.args]]
        return names[1:] if names[:1] in (["self"], ["cls"]) else names
    for member in node.body:
        if isinstance(member, Function) and member.name == "__init__":
            return _parameters(member)
    if node.bases:
        return []  # inherited fields come first
    return [path_of(member.target) for member in node.body if isinstance(member, ast.AnnAssign)]


def _assigned(node: ast.Assign | ast.AnnAssign) -> Iterator[tuple[ast.expr, ast.expr]]:
    value = node.value
    if value is None:
        return
    for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            yield from zip(target.elts, value.elts, strict=False)
        else:
            yield target, value


def _field_default(value: ast.expr) -> ast.expr:
    """Inside a dataclass's `field(...)` or pydantic's `Field(...)`."""
    if not isinstance(value, ast.Call) or called(value).lower() != "field":
        return value
    defaults = [keyword.value for keyword in value.keywords if keyword.arg == "default"]
    return next(iter([*defaults, *value.args]), value)


def _is_overwritten(name: str, rest: list[ast.stmt]) -> bool:
    """Whether a variable is set again before anything could read it."""
    for statement in rest:
        parts = list(ast.walk(statement))
        uses = [part for part in parts if isinstance(part, ast.Name) and part.id == name]
        if any(isinstance(use.ctx, ast.Load) for use in uses):
            return False
        if uses and isinstance(statement, ast.Assign):
            return True
        if uses or any(isinstance(part, ast.Call) for part in parts):
            return False
    return False


def _option_names(call: ast.Call) -> list[str]:
    dest = [literal(keyword.value) for keyword in call.keywords if keyword.arg == "dest"]
    spellings = sorted((str(literal(arg)) for arg in call.args), key=len, reverse=True)
    return [str(name).lstrip("-").replace("-", "_") for name in [*dest, *spellings]] or [""]
