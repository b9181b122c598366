"""Scripts that take the options of the Hugging Face Trainer."""

from autoft.script.builder import RecipeBuilder


def complete_trainer(builder: RecipeBuilder, metric: str | None) -> None:
    """Left to its defaults, a Trainer script does not train, or validates only at the end."""
    script, source = builder.script, builder.script.source
    # Not every evaluation's score says so, as "perplexity". A bare "loss" is the training's.
    evaluates = metric is not None and metric != "loss" and "train" not in metric

    for name in ("do_train", "do_eval"):
        if name in source.attributes and (evaluates or name == "do_train"):
            builder.add(script.named(name), True)
    strategy = ("eval_strategy", "evaluation_strategy")
    if (
        "eval" in (metric or "")
        and builder.options.evaluator == "earlystop"
        and source.keywords("eval_dataset", r"\w*Trainer")
        and (script.value("do_eval") or "do_eval" not in source.attributes)
        and not script.value("load_best_model_at_end")
        and all(script.value(name) in (None, "no") for name in strategy)
    ):
        builder.add(script.named(*strategy), "epoch")
