"""The Hugging Face Trainer, and what is built on it: TRL, PEFT and sentence-transformers."""

from __future__ import annotations

import ast
import filecmp
import json
import re
from collections.abc import Iterator
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from autoft.core.syntax import literal
from autoft.frameworks.contract import Framework, TrainingLog

if TYPE_CHECKING:
    from autoft.script.builder import RecipeBuilder
    from autoft.script.script import Script
    from autoft.script.source import SourceCode

_STRATEGY = ("eval_strategy", "evaluation_strategy")


class Transformers(Framework):
    name = "transformers"
    title = "the Trainer"

    packages = ("transformers", "trl", "peft", "sentence_transformers")
    training_packages = ("transformers", "trl")
    library_folders = ("transformers", "trl", "peft")
    imports_early = True

    own_options = ("num_train_epochs", "load_best_model_at_end")
    output_option = "output_dir"
    parser_classes = ("HfArgumentParser",)
    steps_or_ratio = ("warmup_steps",)  # since transformers 5
    lora_switches = ("use_peft",)
    usual_rate = 5e-5

    training_configs = re.compile(r"[\w.]+\.\w*TrainingArguments|(trl|unsloth)\.[\w.]*Config")
    config_classes = re.compile(rf"{training_configs.pattern}|peft\.[\w.]*Config")
    synonyms = MappingProxyType({("LoraConfig", "r"): "lora_r"})

    checkpoint_folders = re.compile(r"checkpoint-\d+")

    history_file = "trainer_state.json"
    epoch_tags = ("train/epoch",)
    fractional_lines = ("_runtime'",)

    def likely_metrics(self, script: Script, source: SourceCode) -> Iterator[object]:
        has_options = script.framework is self
        has_data = source.keywords("eval_dataset", r"\w*Trainer")
        in_code = has_data or source.calls(r"\w*TrainingArguments")
        if in_code or has_options or script.named("eval_strategy"):
            for name in filter(None, _metrics(script, source, has_options)):
                yield f"eval_{str(name).removeprefix('eval_')}"

    def complete(self, builder: RecipeBuilder, metric: str | None) -> None:
        if builder.script.framework is self:
            _complete_options(builder, metric)
        elif "eval" in (metric or ""):
            _complete_code(builder)

    def read_history(self, data: bytes) -> TrainingLog:
        state = json.loads(data)
        folder = re.split(r"[/\\]", state.get("best_model_checkpoint") or "")[-1]
        rows, best = [], None
        for row in state["log_history"]:
            rows.append({name: x for name, x in row.items() if type(x) in (int, float)})
            if folder == f"checkpoint-{row['step']}":
                best = folder, row["epoch"]
        epochs = round(state["epoch"] * state["max_steps"] / state["global_step"], 9)
        return TrainingLog(rows, int(state["global_step"]), epochs, best)

    def saved_model_is(self, checkpoint: str, history_file: Path) -> bool:
        folder = history_file.parent
        if folder.name.startswith("checkpoint-"):
            folder = folder.parent
        kinds = "*.safetensors", "*model*.bin"
        saved = [file.name for kind in kinds for file in folder.glob(kind)]
        same, _, _ = filecmp.cmpfiles(folder, folder / checkpoint, saved, shallow=False)
        return same == saved


def _metrics(script: Script, source: SourceCode, has_options: bool) -> Iterator[object]:
    yield script.value("metric_for_best_model")
    yield from map(literal, source.keywords("metric_for_best_model"))
    keeps_best = any(map(literal, source.keywords("load_best_model_at_end")))
    if not (keeps_best or has_options):  # a script with options may compute other metrics by task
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
        yield from source.loaded_metrics()


def _complete_options(builder: RecipeBuilder, metric: str | None) -> None:
    """Left to its defaults, such a script does not train, or never validates."""
    script, source = builder.script, builder.script.source
    # Not every evaluation's score says so, as "perplexity". A bare "loss" is the training's.
    evaluates = metric is not None and metric != "loss" and "train" not in metric
    # The code of an installed command, such as `trl sft`, is out of sight.
    is_hidden = not source.calls(r"\w*Trainer") and not script.program.is_own

    if "do_train" in source.attributes:
        builder.add(script.named("do_train"), True)
    if "do_eval" in source.attributes and evaluates:
        builder.add(script.named("do_eval"), True)
    script = builder.script  # with those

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
    places = builder.router.code.training_settings("eval_strategy")
    if len(places) == 1 and "eval_strategy" not in builder.flags:
        builder.add_in_code("eval_strategy", "epoch", places[0])
