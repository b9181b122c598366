"""The name of a script's validation score, as far as its source shows. A trial then checks it."""

import ast
import re
from collections.abc import Iterator

from autoft.core.direction import has_direction
from autoft.core.syntax import literal
from autoft.core.vocabulary import VALIDATION, set_of_name
from autoft.frameworks import FRAMEWORKS
from autoft.script.script import Script

_SCORE = r"(accuracy|acc|f1|auc|bleu|iou|dice|map|wer|mae|rmse|mse|perplexity|ppl|loss)"
_SHOWS = "print|info|write|log|log_dict|log_metrics?|add_scalar"
_PRINTED = re.compile(rf"(?i)\b(?:[a-z]+\.? |\w+[_/])?{_SCORE}(_\w+)?\b(?= ?[:=]? ?(?:$|[{{%]))")


def likely_metric(script: Script) -> str | None:
    names = (name for name in _candidates(script) if isinstance(name, str))
    return next(filter(has_direction, names), None)


def _candidates(script: Script) -> Iterator[object]:
    source = script.training_source
    yield source.reported()
    yield from map(literal, source.keywords("monitor", "ModelCheckpoint"))
    yield from (flag.default for flag in script.options if flag.leaf == "monitor")
    for framework in FRAMEWORKS:
        yield from framework.likely_metrics(script, source)
    shown = [
        node.value
        for call in source.calls(_SHOWS)
        for node in ast.walk(call)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    names = [found[0] for text in shown for found in _PRINTED.finditer(text)]
    names.sort(key=lambda name: "loss" in name.lower())
    yield from (name for name in names if set_of_name(name) == VALIDATION)
    yield from source.loaded_metrics()
