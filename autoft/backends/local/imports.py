"""Which of a script's imports can be done before its arguments are known."""

import ast
import re
import sys
from pathlib import Path

from autoft.frameworks import FRAMEWORKS
from autoft.script.source import read_module

# None of these reads the command line or takes GPU memory when it is imported.
HEAVY = {
    *("numpy", "scipy", "pandas", "sklearn", "PIL", "yaml", "tqdm"),
    *("torch", "torchvision", "torchaudio", "torchmetrics", "timm", "safetensors"),
    *("tokenizers", "datasets", "evaluate", "accelerate", "huggingface_hub"),
    *(name for one in FRAMEWORKS if one.imports_early for name in one.packages),
}
_STANDARD = sys.stdlib_module_names - {"this", "antigravity", "__main__"}
_HARMLESS = {"autoft", "__future__"}  # passed over, and left to the script
_SETS_VARIABLES = re.compile(r"putenv|environ(?!\.get\(|\[[^]]*\](?!\s*[+|]?=[^=]))")


def early_imports(script: Path) -> list[str]:
    """The import statements that open the script, up to the first thing that is not known."""
    tree = read_module(script)

    def known(package: str) -> bool:
        own = (
            script.resolve().parent / name for name in (f"{package}.py", f"{package}/__init__.py")
        )
        return package in HEAVY | _STANDARD | _HARMLESS and not any(map(Path.exists, own))

    statements = []
    for node in tree.body[bool(ast.get_docstring(tree)) :]:
        packages = _packages(node)
        if not packages or not all(map(known, packages)):
            break
        if _HARMLESS.isdisjoint(packages):
            statements.append(ast.unparse(node))
    # The first optimizer imports torch._dynamo, which reads variables. So it is loaded ahead
    # only where all the code that runs before then is in sight, and sets none.
    source = ast.unparse(tree)
    if (
        any(re.match(r"(import|from) torch\b", statement) for statement in statements)
        and re.search(r"\boptim\b", source)
        and not _SETS_VARIABLES.search(source)
        and all(known(package) for node in ast.walk(tree) for package in _packages(node))
    ):
        statements.append("import torch._dynamo")
    return statements


def _packages(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return ["." if node.level else (node.module or "").partition(".")[0]]
    return []
