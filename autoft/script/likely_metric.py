"""The name of a script's validation score, as far as its source shows. A trial then checks it."""

import ast
import re
from collections.abc import Iterator

from autoft.core.direction import has_direction
from autoft.core.vocabulary import VALIDATION, set_of_name
from autoft.script.script import Script
from autoft.script.source import SourceCode, called, literal

_SCORE = r"(accuracy|acc|f1|auc|bleu|iou|dice|map|wer|mae|rmse|mse|perplexity|ppl|loss)"
_SHOWS = "print|info|write|log|log_dict|log_metrics?|add_scalar"
_PRINTED = re.compile(rf"(?i)\b(?:[a-z]+\.? |\w+[_/])?{_SCORE}(_\w+)?\b(?= ?[:=]? ?(?:$|[{{%]))")


def likely_metric(script: Script) -> str | None:
    names = (name for name in _candidates(script) if isinstance(name, str))
    return next(filter(has_direction, names), None)


def _candidates(script: Script) -> Iterator[object]:
    source = script.wrapped_source or script.source
    yield source.reported()
    yield from map(literal, source.keywords("monitor", "ModelCheckpoint"))
    yield from (flag.default for flag in script.options if flag.leaf == "monitor")
    trainer = source.calls(r"\w*TrainingArguments") or source.keywords(
        "eval_dataset", r"\w*Trainer"
    )
    if trainer or script.hf or script.named("eval_strategy"):
        for name in filter(None, _of_trainer(script, source)):
            yield f"eval_{str(name).removeprefix('eval_')}"
    if source.keywords("validation_data", "fit") or source.keywords("validation_split", "fit"):
        yield from _of_keras(source)
    shown = [
        node.value
        for call in source.calls(_SHOWS)
        for node in ast.walk(call)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    names = [found[0] for text in shown for found in _PRINTED.finditer(text)]
    names.sort(key=lambda name: "loss" in name.lower())
    yield from (name for name in names if set_of_name(name) == VALIDATION)
    yield from _loaded_metrics(source)


def _of_trainer(script: Script, source: SourceCode) -> Iterator[object]:
    yield script.value("metric_for_best_model")
    yield from map(literal, source.keywords("metric_for_best_model"))
    keeps_best = any(map(literal, source.keywords("load_best_model_at_end")))
    if not (keeps_best or script.hf):  # a script with options may compute other metrics by task
        for name in source.keywords("name", "EmbeddingSimilarityEvaluator")[:1]:
            yield f"{literal(name)}_spearman_cosine"
        yield from _computed_metrics(source)
    yield "loss"


def _computed_metrics(source: SourceCode) -> Iterator[object]:
    functions = {getattr(node, "id", "") for node in source.keywords("compute_metrics")}
    for node in source.nodes:
        if isinstance(node, ast.FunctionDef) and node.name in functions:
            for part in ast.walk(node):
                if isinstance(part, ast.Return) and isinstance(part.value, ast.Dict):
                    yield from (literal(key) for key in part.value.keys if key)
    if functions:
        yield from _loaded_metrics(source)


def _loaded_metrics(source: SourceCode) -> Iterator[object]:
    """Those of the evaluate library."""
    for call in source.calls_of("evaluate.load"):
        yield from (name for name in map(literal, call.args[:1]) if name in ("accuracy", "f1"))


def _of_keras(source: SourceCode) -> Iterator[object]:
    if source.keywords("save_best_only") or source.keywords("restore_best_weights"):
        yield from map(literal, source.keywords("monitor", "EarlyStopping"))
        yield "val_loss"
    for metrics in source.keywords("metrics", "compile"):
        for metric in getattr(metrics, "elts", []):
            if isinstance(metric, ast.Call):
                named = [literal(k.value) for k in metric.keywords if k.arg == "name"]
                words = re.findall(r"[A-Z]+[a-z]*", called(metric))
                yield f"val_{named[0] if named else '_'.join(words).lower()}"
            else:
                yield f"val_{literal(metric)}"
    yield "val_loss"
