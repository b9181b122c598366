"""What a script's source says, and that of the user's modules that it imports. Nothing runs."""

import ast
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

from autoft.core.space import Params, Value
from autoft.core.syntax import called, literal
from autoft.frameworks import FRAMEWORKS, Framework
from autoft.script.notebook import is_notebook, read_notebook
from autoft.script.program import Program

MAX_MODULES = 100
_PARSES = re.compile(r"parse_(known_|intermixed_)?args(_\w+)?")
_NO_PARSER = """torch torchvision numpy pandas sklearn matplotlib tqdm PIL datasets evaluate timm
accelerate scipy wandb yaml cv2 seaborn torchmetrics safetensors huggingface_hub autoft"""
_OTHER_PARSERS = """tyro simple_parsing draccus pyrallis sacred docopt fire absl optparse getopt tap
defopt plac cyclopts argh pydantic_settings configargparse chz"""
_ONLY_SHOWS = "print|debug|info|warn|warning"
_PATH_BUILDERS = ("join", "Path", "str", "format", "abspath", "expanduser")


def names_in(*nodes: ast.AST) -> set[str]:
    """Variables, attributes and strings: `cfg["out"]` and `args.out` both name `out`."""
    parts = (part for node in nodes for part in ast.walk(node))
    found = (getattr(part, field, None) for part in parts for field in ("id", "attr", "value"))
    return {name for name in found if isinstance(name, str)}


def read_module(file: Path) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(read_notebook(file).script if is_notebook(file) else file.read_bytes())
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
    def __init__(self, program: Program, by_name: Sequence[Path] = ()) -> None:
        self.roots = program.roots
        self.main = read_module(program.file) if program.file else ast.Module([], [])
        self.nodes: list[ast.AST] = []
        self.imports: set[str] = set()  # top-level packages
        self.modules: dict[Path, ast.Module] = {}  # the script first
        files = list(dict.fromkeys([program.file, *by_name])) if program.file else []
        for file in files:
            tree = self.main if file is files[0] else _as_imported(read_module(file))
            self.modules[file] = tree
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
                for base in bases if parts[0] != "autoft" else []:  # a checkout is not their code
                    for path in (base.joinpath(*parts[: n + 1]) for n in range(len(parts))):
                        yield from filter(Path.is_file, (path / "__init__.py", Path(f"{path}.py")))

    def calls(self, pattern: str | re.Pattern[str]) -> list[ast.Call]:
        return [call for call in self._calls if re.fullmatch(pattern, called(call))]

    def calls_of(self, *functions: str) -> list[ast.Call]:
        """Calls of these dotted names, under whatever name they were imported."""
        return [call for call in self._calls if self.dotted_name(call) in functions]

    def dotted_name(self, call: ast.Call) -> str:
        """`optim.SGD` as `torch.optim.SGD`."""
        parts, node = [], call.func
        while isinstance(node, ast.Attribute):
            parts.append(node.attr)
            node = node.value
        head = getattr(node, "id", "")
        return ".".join([self._origins.get(head, head), *reversed(parts)])

    def imported_as(self, *modules: str) -> tuple[str, str] | None:
        """One of these modules, and its name in the script."""
        found = ((origin, name) for name, origin in self._origins.items() if origin in modules)
        return next(found, None)

    @cached_property
    def _origins(self) -> dict[str, str]:
        return {
            alias.asname or alias.name: f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".")
            for node in self.nodes
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
        }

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
    def set_once(self) -> dict[str, ast.expr]:
        """The variables that are set only once, in the order of their lines."""
        assigned = [
            (node.targets[0].id, node.value)
            for node in self.nodes
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        ]
        times = Counter(target for target, _ in assigned)
        assigned.sort(key=lambda pair: pair[1].lineno)
        return {target: value for target, value in assigned if times[target] == 1}

    @cached_property
    def _built_from(self) -> list[tuple[str, set[str]]]:
        """Those that may be a path, with the names that go into each."""
        return [
            (target, names_in(value))
            for target, value in self.set_once.items()
            if not isinstance(value, ast.Call) or called(value) in _PATH_BUILDERS
        ]

    @cached_property
    def path_parts(self) -> set[str]:
        """The strings that it joins into paths."""
        joins = [n for n in self.nodes if isinstance(n, ast.BinOp) and isinstance(n.op, ast.Div)]
        return names_in(*joins, *self.calls("join|joinpath|Path")) & self.strings

    def mentions(self, name: str) -> bool:
        return any(text.strip("-=") == name for text in self.strings | self.attributes)

    def uses(self, *packages: str) -> bool:
        return not self.imports.isdisjoint(packages)

    @property
    def frameworks(self) -> list[Framework]:
        return [framework for framework in FRAMEWORKS if self.uses(*framework.packages)]

    @property
    def parses(self) -> int:
        """How many calls read the command line through argparse or its kin."""
        return sum(
            not (isinstance(call.func, ast.Name) and call.func.id in self._functions)
            and not _is_given_its_words(call)
            for call in self.calls(_PARSES)
        )

    @property
    def has_parser(self) -> bool:
        return bool(
            self.parses
            or (self.uses("hydra") and self.calls("main"))
            or (self.uses("click", "rich_click", "typer") and self.calls("command|group|run"))
            or (self.uses("jsonargparse") and self.calls("CLI|auto_cli"))
            or any(self.calls(framework.parser_calls) for framework in self.frameworks)
            or (self.uses("absl") and self.calls(r"DEFINE_\w+"))
        )

    @property
    def has_other_parser(self) -> bool:
        """One whose options autoft cannot detect."""
        runs_another_script = self.calls("run_module") or self.keywords("run_name", "run_path")
        return bool(
            self.uses(*_OTHER_PARSERS.split()) or self.calls("from_cli") or runs_another_script
        )

    @cached_property
    def reads_argv(self) -> bool:
        """Whether it goes through sys.argv itself. `sys.argv[1]` and a count of words do not."""

        def is_argv(node: ast.AST) -> bool:
            return "argv" in (getattr(node, "attr", None), getattr(node, "id", None))

        indexed = [node for node in self.nodes if isinstance(node, ast.Subscript)]
        narrow = [node.value for node in indexed if isinstance(node.slice, ast.Constant)]
        narrow += [arg for call in self.calls("len") for arg in call.args]
        return any(is_argv(node) and node not in narrow for node in self.nodes)

    @property
    def reads_by_position(self) -> bool:
        """Whether the script itself takes `sys.argv[1]` and the like, and calls no parser."""
        nodes = list(ast.walk(self.main))
        words = {ast.unparse(node) for node in nodes if isinstance(node, ast.Subscript)}
        parses = any(_PARSES.fullmatch(called(n)) for n in nodes if isinstance(n, ast.Call))
        by_position = any(re.fullmatch(r"(sys\.)?argv\[[1-9]\]", word) for word in words)
        return by_position and not (parses or self.reads_argv or self.has_other_parser)

    @property
    def parses_by_hand(self) -> bool:
        """Whether it may look for names in sys.argv, and not only take words from it."""
        takes_apart = re.compile(r"=|--([A-Za-z].*)?|.*\(.*\)=\(.*")
        return self.reads_argv and any(map(takes_apart.fullmatch, self.strings))

    @property
    def trains_alone(self) -> bool:
        """Whether it trains, and imports nothing that could read the command line for it."""
        own = {part for file in self.modules for part in file.with_suffix("").parts}
        others = self.imports - sys.stdlib_module_names - set(_NO_PARSER.split()) - own
        others -= {name for framework in FRAMEWORKS for name in framework.packages}
        packages = [name for framework in FRAMEWORKS for name in framework.training_packages]
        trains = self.uses("torch", *packages) and self.calls("fit|backward|train")
        return bool(trains) and not (
            others or self.uses("importlib", "runpy") or self.calls("exec")
        )

    @cached_property
    def drops_unknown(self) -> bool:
        """Whether what parse_known_args leaves over is thrown away, or at most printed."""
        calls = self.calls("parse_known_args")
        dropped = 0
        for node in self.nodes:
            match node:
                case ast.Subscript(slice=ast.Constant(value=0)) if node.value in calls:
                    dropped += 1
                case ast.Assign(targets=[ast.Tuple(elts=[_, ast.Name(id=rest)])]):
                    dropped += node.value in calls and not self._is_used(rest)
        return dropped == len(calls) > 0 and not self.reads_argv

    def _is_used(self, variable: str) -> bool:
        shown: list[ast.AST] = [node.test for node in self.nodes if isinstance(node, ast.If)]
        shown = [test for test in shown if isinstance(test, ast.Name)]
        for node in self.nodes:
            match node:
                case ast.Expr(value=ast.Call() as call) if re.fullmatch(_ONLY_SHOWS, called(call)):
                    parts = list(ast.walk(call))
                    inner = {called(part) for part in parts[1:] if isinstance(part, ast.Call)}
                    shown += parts if inner <= {"join", "format", "len"} else []
        names = (node for node in self.nodes if isinstance(node, ast.Name) and node.id == variable)
        reads = (name for name in names if isinstance(name.ctx, ast.Load))
        return variable != "_" and any(read not in shown for read in reads)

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

    def loaded_metrics(self) -> list[Value]:
        """Those of the evaluate library."""
        names = [literal(arg) for call in self.calls_of("evaluate.load") for arg in call.args[:1]]
        return [name for name in names if name in ("accuracy", "f1")]

    def reported(self) -> str | None:
        """The one name given to autoft.report."""
        calls = self.calls_of("autoft.report")
        names = {k.arg for call in calls for k in call.keywords} - {"progress", "total"}
        names -= {"epoch", "step"}
        return names.pop() if len(names) == 1 and not any(call.args for call in calls) else None


def _opens_to_write(call: ast.Call) -> bool:
    return bool({"w", "wb"} & names_in(*call.args[1:], *call.keywords))


def _is_given_its_words(call: ast.Call) -> bool:
    """As in `parse_args([])`, which leaves the command line alone."""
    words = [*call.args[:1], *(k.value for k in call.keywords if k.arg == "args")]
    return any(literal(word) is not None for word in words)


def _as_imported(tree: ast.Module) -> ast.Module:
    skipped = [n for n in tree.body if isinstance(n, ast.If) and "__main__" in names_in(n.test)]
    return ast.Module([node for node in tree.body if node not in skipped], [])
