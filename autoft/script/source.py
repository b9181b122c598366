"""What a script's source says, and that of the user's modules that it imports. Nothing runs."""

import ast
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

from autoft.core.space import Params, Value
from autoft.script.program import Program

MAX_MODULES = 100
MODEL_FILE = re.compile(r"[^/]+\.(pth?|ckpt|bin|safetensors|keras|h5|pkl|joblib|tar|npz|pdparams)$")
_PARSES = re.compile(r"parse_(known_|intermixed_)?args(_\w+)?")
_WRITERS = re.compile(
    r"save(_(weights|model|pretrained|checkpoint|file|state))?|ModelCheckpoint"
    r"|(CSV|TensorBoard)Logger|\w*TrainingArguments|\w*Trainer|SummaryWriter"
)
_NO_PARSER = """torch torchvision keras tensorflow lightning pytorch_lightning numpy pandas sklearn
matplotlib tqdm PIL"""
_PATH_BUILDERS = ("join", "Path", "str", "format", "abspath", "expanduser")
_PATH_KEYWORDS = ("f", "filepath", "dirpath", "save_dir", "output_dir", "default_root_dir")


def literal(node: ast.expr) -> Value:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return None


def called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def names_in(*nodes: ast.AST) -> set[str]:
    """Variables, attributes and strings: `cfg["out"]` and `args.out` both name `out`."""
    parts = (part for node in nodes for part in ast.walk(node))
    found = (getattr(part, field, None) for part in parts for field in ("id", "attr", "value"))
    return {name for name in found if isinstance(name, str)}


def read_module(file: Path) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):  # its own interpreter will say so, or be newer
        return ast.Module([], [])


def constants(statements: list[ast.stmt]) -> Params:
    return {
        target.id: literal(node.value)
        for node in statements
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }


class SourceCode:
    def __init__(self, program: Program) -> None:
        self.main = read_module(program.file) if program.file else ast.Module([], [])
        self.nodes: list[ast.AST] = []
        self.imports: set[str] = set()  # top-level packages
        files = [program.file] if program.file else []
        for file in files:
            tree = self.main if file is files[0] else _as_imported(read_module(file))
            nodes = list(ast.walk(tree))
            self.nodes += nodes
            for found in self._imported(nodes, file, program.roots):
                if found not in files and len(files) < MAX_MODULES:
                    files.append(found)
        self._calls = [node for node in self.nodes if isinstance(node, ast.Call)]
        self._functions = {n.name for n in self.nodes if isinstance(n, ast.FunctionDef)}
        self.strings = {
            node.value
            for node in self.nodes
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
        }
        self.attributes = {node.attr for node in self.nodes if isinstance(node, ast.Attribute)}

    def _imported(self, nodes: list[ast.AST], file: Path, roots: list[Path]) -> Iterator[Path]:
        for node in nodes:
            if isinstance(node, ast.Import):
                names, bases = [alias.name for alias in node.names], roots
            elif isinstance(node, ast.ImportFrom):
                names = [f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names]
                bases = list(file.parents[node.level - 1 : node.level]) if node.level else roots
            else:
                continue
            for parts in (name.split(".") for name in names):
                self.imports.add(parts[0])
                for base in bases:
                    for path in (base.joinpath(*parts[: n + 1]) for n in range(len(parts))):
                        yield from filter(Path.is_file, (path / "__init__.py", Path(f"{path}.py")))

    def calls(self, pattern: str | re.Pattern[str]) -> list[ast.Call]:
        return [call for call in self._calls if re.fullmatch(pattern, called(call))]

    def calls_of(self, *functions: str) -> list[ast.Call]:
        """Calls of these dotted names, under whatever name they were imported."""
        return [call for call, name in self._dotted_calls if name in functions]

    @cached_property
    def _dotted_calls(self) -> list[tuple[ast.Call, str]]:
        origins = {
            alias.asname or alias.name: f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".")
            for node in self.nodes
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
        }
        parts = ((call, *ast.unparse(call.func).partition(".")) for call in self._calls)
        return [(call, origins.get(head, head) + dot + rest) for call, head, dot, rest in parts]

    def keywords(self, name: str, pattern: str = ".*") -> list[ast.expr]:
        return [k.value for call in self.calls(pattern) for k in call.keywords if k.arg == name]

    def passes(self, name: str, pattern: str) -> bool:
        """Whether some such call takes an option, or a path that is built from it."""
        names = {name}
        for target, parts in self._built_from:
            if names & parts:
                names.add(target)
        calls = (c for c in self.calls(pattern) if called(c) != "open" or _opens_to_write(c))
        return any(names & names_in(*call.args, *call.keywords) for call in calls)

    @cached_property
    def _built_from(self) -> list[tuple[str, set[str]]]:
        """Each variable that is set once and may be a path, with the names that go into it."""
        assigned = [
            (node.targets[0].id, node.value)
            for node in self.nodes
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        ]
        times = Counter(target for target, _ in assigned)
        return [
            (target, names_in(value))
            for target, value in sorted(assigned, key=lambda pair: pair[1].lineno)
            if times[target] == 1
            and (not isinstance(value, ast.Call) or called(value) in _PATH_BUILDERS)
        ]

    def mentions(self, name: str) -> bool:
        return any(text.strip("-=") == name for text in self.strings | self.attributes)

    def uses(self, *packages: str) -> bool:
        return not self.imports.isdisjoint(packages)

    @property
    def lightning(self) -> bool:
        return self.uses("lightning", "pytorch_lightning")

    @property
    def parses(self) -> int:
        """How many calls read the command line through argparse or its kin."""
        return sum(
            not (isinstance(call.func, ast.Name) and call.func.id in self._functions)
            and not (call.args and isinstance(call.args[0], ast.List | ast.Constant))
            for call in self.calls(_PARSES)
        )

    @property
    def has_parser(self) -> bool:
        return bool(
            self.parses
            or (self.uses("hydra") and self.calls("main"))
            or (self.uses("click", "rich_click", "typer") and self.calls("command|group|run"))
            or (self.uses("jsonargparse") and self.calls("CLI|auto_cli"))
            or (self.lightning and self.calls(r"\w*CLI"))
        )

    @property
    def ignores_arguments(self) -> bool:
        """Whether it trains, with nothing in reach that could read the command line."""
        others = self.imports - sys.stdlib_module_names - set(_NO_PARSER.split())
        reads = "argv" in names_in(self.main) or self.uses(
            "argparse", "optparse", "runpy", "importlib"
        )
        trains = self.uses("torch", "keras", "tensorflow") and self.calls("fit|backward")
        return bool(trains) and not (others or reads or self.has_parser or self.calls("exec"))

    @property
    def drops_unknown(self) -> bool:
        """Whether what parse_known_args leaves over is thrown away, as in `args, _ = ...`."""
        calls = self.calls("parse_known_args")
        dropped = [
            node
            for node in self.nodes
            if isinstance(node, ast.Assign | ast.Subscript)
            and node.value in calls
            and re.match(r"\(?[\w.]+, _\w*\)? = |.*\)\[0\]$", ast.unparse(node))
        ]
        return len(dropped) == len(calls) > 0 and "argv" not in self.attributes

    def settable_globals(self) -> Params:
        """Constants above an `exec` of a file that overrides them from the command line."""
        for at, node in enumerate(self.main.body):
            if isinstance(node, ast.Expr) and re.match(r"exec\(.*open\(", ast.unparse(node)):
                for file in filter(lambda name: name.endswith(".py"), names_in(node)):
                    if {"argv", "globals"} <= names_in(read_module(Path(file))):
                        return constants(self.main.body[:at])
        return {}

    def fired(self) -> tuple[Params, bool]:
        """The defaults of the one function that is handed to fire, and whether it takes more."""
        handed = [arg for call in self.calls_of("fire.Fire") for arg in call.args]
        names = [ast.unparse(one) for arg in handed for one in getattr(arg, "values", [arg])]
        for node in self.main.body:
            if isinstance(node, ast.FunctionDef) and [node.name] == names:
                given = node.args
                pairs = [*zip_longest(given.args[::-1], given.defaults[::-1])][::-1]
                pairs += zip(given.kwonlyargs, given.kw_defaults, strict=True)
                defaults = {arg.arg: default and literal(default) for arg, default in pairs}
                return defaults, given.kwarg is not None
        return {}, False

    def reported(self) -> str | None:
        """The one name given to autoft.report."""
        calls = self.calls_of("autoft.report")
        names = {k.arg for call in calls for k in call.keywords} - {"progress", "total"}
        names -= {"epoch", "step"}
        return names.pop() if len(names) == 1 and not any(call.args for call in calls) else None

    def written(self) -> list[str]:
        """Paths in the working folder that the script itself saves to by name."""
        found = []
        own = set(ast.walk(self.main))
        for call in (call for call in self.calls(_WRITERS) if call in own):
            whole = ast.unparse(call.func)
            if whole in self._functions or whole.startswith(("np.", "numpy.")):
                continue  # a function of its own may mean anything, and arrays are cached data
            at = int(whole in ("torch.save", "paddle.save") or called(call) == "save_file")
            given = [k.value for k in call.keywords if k.arg in _PATH_KEYWORDS]
            named = _assigned_before(call, self.main)
            found += [_pattern(node, named) for node in [*call.args[at : at + 1], *given]]
        placed = self.keywords("default_root_dir") or self.keywords("logger", "Trainer")
        if self.lightning and self.calls("Trainer") and not placed:
            found.append("lightning_logs")
        safe = re.compile(r"(?:\./)?(\w[^\n]*?)/?")
        return list(dict.fromkeys(match[1] for path in found if (match := safe.fullmatch(path))))

    def maybe_written(self) -> list[str]:
        """As `written`, with a guess for advice: the files that its saving functions name."""
        savers = [n for n in self.nodes if isinstance(n, ast.FunctionDef) and "save" in n.name]
        joined = [arg for call in self.calls("join") for arg in call.args[1:]]
        joined += [node.right for node in self.nodes if isinstance(node, ast.BinOp)]
        bare = names_in(*savers) - names_in(*joined)  # the others lie in some folder
        guessed = (name for name in bare if MODEL_FILE.fullmatch(name) and " " not in name)
        return list(dict.fromkeys([*self.written(), *sorted(guessed)]))


def _opens_to_write(call: ast.Call) -> bool:
    return bool({"w", "wb"} & names_in(*call.args[1:], *call.keywords))


def _assigned_before(call: ast.Call, module: ast.Module) -> dict[str, ast.expr]:
    """The module's variables, and the latest value of each above the call in its own function."""
    functions = (node for node in ast.walk(module) if isinstance(node, ast.FunctionDef))
    nodes = ast.walk(next((node for node in functions if call in ast.walk(node)), module))
    above = [node for node in nodes if isinstance(node, ast.Assign) and node.lineno < call.lineno]
    lines = [*module.body, *sorted(above, key=lambda node: node.lineno)]
    return {ast.unparse(n.targets[0]): n.value for n in lines if isinstance(n, ast.Assign)}


def _pattern(node: ast.expr, named: dict[str, ast.expr]) -> str:
    """A path as written, with `*` for each field of a format string."""
    node = named.get(node.id, node) if isinstance(node, ast.Name) else node
    if isinstance(node, ast.JoinedStr):
        return "".join(str(literal(part) or "*") for part in node.values)
    if isinstance(node, ast.Call) and called(node) == "format":
        node = getattr(node.func, "value", node)
    value = literal(node)
    return re.sub(r"\{.*?\}", "*", value) if isinstance(value, str) else ""


def _as_imported(tree: ast.Module) -> ast.Module:
    skipped = [n for n in tree.body if isinstance(n, ast.If) and "__main__" in names_in(n.test)]
    return ast.Module([node for node in tree.body if node not in skipped], [])
