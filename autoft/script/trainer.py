"""Left to its defaults, a Trainer script does not train, or never validates."""

import ast

from autoft.script.builder import RecipeBuilder
from autoft.script.code import as_flag

_STRATEGY = ("eval_strategy", "evaluation_strategy")


def complete_trainer(builder: RecipeBuilder, metric: str | None) -> None:
    if builder.script.hf:
        _complete_options(builder, metric)
    elif "eval" in (metric or ""):
        _complete_code(builder)


def _complete_options(builder: RecipeBuilder, metric: str | None) -> None:
    script, source = builder.script, builder.script.source
    # Not every evaluation's score says so, as "perplexity". A bare "loss" is the training's.
    evaluates = metric is not None and metric != "loss" and "train" not in metric
    # The code of an installed command, such as `trl sft`, is out of sight.
    is_hidden = not source.calls(r"\w*Trainer") and not script.program.is_own

    if "do_train" in source.attributes:
        builder.add(script.named("do_train"), True)
    if "do_eval" in source.attributes and evaluates:
        builder.add(script.named("do_eval"), True)

    if "eval" not in (metric or "") or script.value("load_best_model_at_end"):
        return
    if any(script.value(name) not in (None, "no") for name in _STRATEGY):
        return
    if not script.keys and any(map(script.config_with, _STRATEGY)):
        return
    if "do_eval" in source.attributes and not script.value("do_eval"):
        return
    data = source.keywords("eval_dataset", r"\w*Trainer")
    has_no_score = not source.calls("evaluate") or any(map(_depends_on_strategy, data))
    needs_curve = builder.options.evaluator == "earlystop"
    if is_hidden or (data and (has_no_score or needs_curve)):
        builder.add(script.named(*_STRATEGY), "epoch")


def _depends_on_strategy(data: ast.expr) -> bool:
    return any(getattr(node, "attr", "") in _STRATEGY for node in ast.walk(data))


def _complete_code(builder: RecipeBuilder) -> None:
    """For a script with no parser that hands its Trainer validation data, and never uses it."""
    source = builder.script.source
    if not source.keywords("eval_dataset", r"\w*Trainer") or source.calls("evaluate"):
        return
    if any(source.mentions(name) or source.keywords(name) for name in _STRATEGY):
        return
    places = builder.router.code.trainer_settings("eval_strategy")
    if len(places) == 1 and "eval_strategy" not in builder.flags:
        builder.flags["eval_strategy"] = as_flag(places)
        builder.fixed["eval_strategy"] = "epoch"
        builder.added.append(f"eval_strategy='epoch' at {places[0].where}")
