"""What is special about a framework stays in its own files."""

import re
from pathlib import Path

import pytest

from autoft.frameworks import FRAMEWORKS, Framework

ROOT = Path(__file__).parents[1]
HOMES = (
    "autoft/frameworks/",
    "autoft/runtime/frameworks/",
    "autoft/transformers.py",
    "autoft/lightning.py",
)
NAMES = re.compile(r"(?i)trainer|transformers|(?<![a-z])trl(?![a-z])|peft|keras|lightning")
# A file's suffix, alone or in a pattern, and a variable for the Hub's cache.
NO_NAMES = re.compile(r"(?<!\w)\.keras\b|\|keras\||TRANSFORMERS_CACHE")


def test_no_other_source_names_a_framework():
    found = []
    for folder in ("autoft", "strategies", "evaluators"):
        for file in sorted((ROOT / folder).rglob("*.py")):
            name = file.relative_to(ROOT).as_posix()
            for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
                if NAMES.search(NO_NAMES.sub("", line)) and not name.startswith(HOMES):
                    found.append(f"{name}:{number}: {line.strip()}")
    assert not found, "move these to autoft/frameworks/:\n" + "\n".join(found)


@pytest.mark.parametrize("framework", FRAMEWORKS, ids=lambda framework: framework.name)
def test_a_framework_keeps_to_the_contract(framework):
    declared = {*dir(Framework), *Framework.__annotations__}
    assert {name for name in vars(type(framework)) if name[0] != "_"} <= declared
    assert framework.title
    assert framework.name in framework.packages
    assert re.fullmatch(rf"{framework.name} \d+\.\d+", framework.tested)
