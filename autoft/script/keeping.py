"""Which of a trial's validations belongs to the model that it leaves."""

import ast
import re
from typing import NamedTuple

from autoft.core.direction import mode_for
from autoft.core.errors import InputError
from autoft.script.script import Script
from autoft.script.source import called, literal, names_in

_BEST = re.compile(r"(?i)best|lowest|highest|^(min|max)_.*(loss|acc)|(loss|acc)_(min|max)$")
_SAVES = re.compile(
    r"(save|dump|copy|state_dict|checkpoint|write_)\w*$|\)\.write$|^(f|file)\.write$"
)
_FAMILIES = {
    "loss": "loss losses ppl perplexity nll bpc",
    "accuracy": "acc accuracy top prec correct",
    **{name: name for name in ("f1", "auc", "bleu", "wer", "mae", "mse", "rmse", "iou", "dice")},
}


class Kept(NamedTuple):
    rule: str | None = None  # "best" or "last", where known
    by: str | None = None  # the metric that picks the model, where it is not the score's
    note: str = ""


def kept_model(script: Script, metric: str | None) -> Kept:
    if metric is None:
        return Kept()
    if framework := _framework_keeps(script):
        by, other = framework, framework[0]
        same = any(name == "?" or _bare(name) == _bare(metric) for name in by)
    else:
        kept, by = _loop_keeps(script)
        if not kept:
            return Kept(None if framework is None else "last")
        same = not (by and _families(metric)) or bool(_families(metric) & set(by))
        split = re.match(r"(?i)(val|valid|validation|eval|dev|test)[_/ ]", metric)
        other = f"{split[0]}loss" if split and by == ["loss"] else ""
    if same:
        return Kept("best")
    note = f"{script.name} keeps its best model by {' or '.join(by)}, not by {metric}: the "
    try:
        mode_for(other)
    except InputError:
        return Kept("last", None, f"{note}saved model may be from another epoch than the score")
    return Kept("last", other, f"{note}score is taken where {other} is best, if that is shown")


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "_", name.lower().replace("acc@", "top")).removeprefix("eval_")


def eval_name(name: object) -> str:
    """What the Trainer logs its `metric_for_best_model` as."""
    return "?" if name == "?" else f"eval_{str(name or 'loss').removeprefix('eval_')}"


def _families(*names: str) -> set[str]:
    words = set(re.findall(r"f1|[a-z]+", " ".join(names).lower()))
    return {family for family, members in _FAMILIES.items() if words & set(members.split())}


def _framework_keeps(script: Script) -> list[str] | None:
    """The metrics by which a framework keeps a best model ("?" if unreadable); None for none."""
    source = script.source

    def setting(call: ast.Call, name: str, default: object = None) -> object:
        for keyword in (keyword for keyword in call.keywords if keyword.arg == name):
            if isinstance(keyword.value, ast.Constant):
                return literal(keyword.value)
            option = getattr(keyword.value, "attr", "")
            return script.value(option) if script.named(option) else "?"
        return default

    by: list[object] = []
    if script.value("load_best_model_at_end"):
        by.append(eval_name(script.value("metric_for_best_model")))
    for call in source.calls(".*"):
        if setting(call, "load_best_model_at_end"):
            by.append(eval_name(setting(call, "metric_for_best_model")))
        elif setting(call, "save_best_only") or setting(call, "restore_best_weights"):
            by.append(setting(call, "monitor", "val_loss"))
        elif source.lightning and called(call) == "ModelCheckpoint":
            by.append(setting(call, "monitor"))
        elif called(call).endswith("Checkpoint") and setting(call, "score_function"):  # Ignite's
            by.append("?")
        elif called(call) == "save_checkpoint" and setting(call, "metric"):  # timm's saver
            chosen = script.value("eval_metric")
            by.append(eval_name(chosen) if chosen else "?")
    for flag in script.options:
        if flag.leaf == "monitor" and "checkpoint" in flag.name.lower():
            by.append("?" if "${" in str(flag.default) else script.given(flag) or flag.default)
    by += [settings.get("monitor") for settings in script.listed_classes("Checkpoint")]
    trains = (
        script.hf
        or source.calls(r"\w*TrainingArguments")
        or (source.lightning and source.calls(r"Trainer|\w*CLI"))
        or (source.uses("keras", "tensorflow") and source.calls("fit"))
    )
    return [str(name) for name in by if name] if trains or any(by) else None


def _loop_keeps(script: Script) -> tuple[bool, list[str]]:
    """Whether a hand-written loop saves under `if score > best`, and by which kinds of metric."""
    source = script.source
    for node in source.nodes:
        if not isinstance(node, ast.If) or not _mentions_best(node.test):
            continue
        either = isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.Or)
        if either and any(script.value(name) is True for name in names_in(node.test)):
            continue  # `or always_save`
        calls = (call for call in ast.walk(node) if isinstance(call, ast.Call))
        if saves := [call for call in calls if _SAVES.search(ast.unparse(call.func))]:
            contests = [n for n in source.nodes if isinstance(n, ast.Compare) and _mentions_best(n)]
            own = _families(*names_in(node.test))
            given = _families(*(getattr(arg, "id", "") for call in saves for arg in call.args))
            return True, sorted(own or _families(*names_in(*contests)) or given)
    return False, []


def _mentions_best(test: ast.expr) -> bool:
    """A comparison with the best so far, or its outcome, as in `if is_best`."""
    for node in ast.walk(test):
        if isinstance(node, ast.Compare):
            ordered = isinstance(node.ops[0], ast.Lt | ast.Gt | ast.LtE | ast.GtE | ast.Eq)
            fixed = isinstance(node.comparators[0], ast.Constant)
            if ordered and not fixed and any(map(_BEST.search, names_in(node))):
                return True
        elif isinstance(node, ast.Name) and node.id in ("is_best", "improved"):
            return True
    return False
