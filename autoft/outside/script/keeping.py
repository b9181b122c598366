"""Which of a trial's validations belongs to the model that it leaves."""

import ast
import re

from autoft.outside.script.script import Script
from autoft.outside.script.source import called, literal, names_in
from autoft.values.flag import plain

_FAMILIES = {
    "loss": "loss losses ppl perplexity nll bpc",
    "accuracy": "acc accuracy top prec correct",
    **{name: name for name in ("f1", "auc", "bleu", "wer", "mae", "mse", "rmse", "iou", "dice")},
}


def kept_model(script: Script, metric: str | None) -> tuple[str | None, str]:
    """ "best", "last" or None for unknown, and a note where the choice has a reason to give."""
    if metric is None:
        return None, ""
    framework = _framework_keeps(script)
    if framework is None:
        kept, by = _loop_keeps(script)
        same = not (by and _families(metric)) or bool(_families(metric) & set(by))
    else:
        kept, by = bool(framework), framework
        same = any(name == "?" or _bare(name) == _bare(metric) for name in by)
    if not kept:
        return None if framework is None else "last", ""
    if same:
        return "best", ""
    return "last", (
        f"{script.name} keeps its best model by {' or '.join(by)}, not by {metric}: the saved "
        "model may be from another epoch than the score"
    )


def _bare(name: str) -> str:
    return plain(name).removeprefix("eval_")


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

    by = []
    if script.value("load_best_model_at_end"):
        by.append(script.value("metric_for_best_model") or "loss")
    for call in source.calls(".*"):
        if setting(call, "load_best_model_at_end"):
            by.append(setting(call, "metric_for_best_model") or "loss")
        elif setting(call, "save_best_only") or setting(call, "restore_best_weights"):
            by.append(setting(call, "monitor", "val_loss"))
        elif source.lightning and called(call) == "ModelCheckpoint":
            by.append(setting(call, "monitor"))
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
    if source.keywords("metric", "save_checkpoint"):  # timm's saver
        return True, []
    for node in source.nodes:
        if not isinstance(node, ast.If) or not _mentions_best(node.test):
            continue
        either = isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.Or)
        if either and any(script.value(name) is True for name in names_in(node.test)):
            continue  # `or always_save`
        calls = (n for part in node.body for n in ast.walk(part) if isinstance(n, ast.Call))
        if any(re.search(r"save|dump|copy|state_dict|write", called(call)) for call in calls):
            contests = [n for n in source.nodes if isinstance(n, ast.Compare) and _mentions_best(n)]
            own = _families(*names_in(node.test))
            return True, sorted(own or _families(*names_in(*contests)))
    return False, []


def _mentions_best(test: ast.expr) -> bool:
    """A comparison with the best so far, or its outcome, as in `if is_best`."""
    for node in ast.walk(test):
        if isinstance(node, ast.Compare) and isinstance(
            node.ops[0], ast.Lt | ast.Gt | ast.LtE | ast.GtE
        ):
            if any(re.search(r"(?i)best|^(min|max)_.*(loss|acc)", n) for n in names_in(node)):
                return True
        elif isinstance(node, ast.Name) and node.id in ("is_best", "improved"):
            return True
    return False
