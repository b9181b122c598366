"""Scripts that take the options of the Hugging Face Trainer."""

from autoft.outside.script.draft import Draft
from autoft.values.flag import Flag


def complete_trainer(draft: Draft, metric: str | None) -> None:
    """Left to its defaults, a Trainer script does not train, or validates only at the end."""
    script, source = draft.script, draft.script.source
    evaluates = metric is not None and "eval" in metric

    def add(flag: Flag | None, value: object) -> None:
        tuned = flag and any(known.name == flag.name for known in draft.flags.values())
        if not flag or tuned or flag in script.keys or script.given(flag) is not None:
            return
        words = flag.words(value, draft.spaced)
        draft.added += words
        if flag.parser == "config":
            script.settings[flag.name] = value
        else:
            script.args += words

    for name in ("do_train", "do_eval"):
        if name in source.attributes and (evaluates or name == "do_train"):
            add(script.named(name), True)
    strategy = ("eval_strategy", "evaluation_strategy")
    if (
        evaluates
        and draft.options.evaluator == "earlystop"
        and source.keywords("eval_dataset", r"\w*Trainer")
        and script.value("do_eval") is not (False if "do_eval" in source.attributes else None)
        and not script.value("load_best_model_at_end")
        and all(script.value(name) in (None, "no") for name in strategy)
    ):
        add(script.named(*strategy), "epoch")
