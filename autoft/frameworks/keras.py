"""Keras, alone or as a part of TensorFlow."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from types import MappingProxyType
from typing import TYPE_CHECKING

from autoft.core.space import Params
from autoft.core.syntax import called, literal
from autoft.frameworks.contract import Framework

if TYPE_CHECKING:
    from autoft.script.script import Script
    from autoft.script.source import SourceCode

_OPTIMIZERS = {
    name.lower(): name for name in ("Adam", "AdamW", "Adamax", "Nadam", "RMSprop", "SGD", "Adagrad")
}


class Keras(Framework):
    name = "keras"
    title = "Keras"

    packages = training_packages = ("keras", "tensorflow")
    library_folders = ("keras",)
    training_methods = (("Model", "fit"), ("Model", "save"))

    optimizers = re.compile(r".*keras\.optimizers\.(legacy\.)?[A-Z]\w*")
    synonyms = MappingProxyType({("Dropout", "rate"): "dropout"})

    model_file = "model.keras"
    loads_only_files = True

    finished_bar = re.compile(r" *+(\d++)/\1 .*? - val_")

    def likely_metrics(self, script: Script, source: SourceCode) -> Iterator[object]:
        if not any(source.keywords(f"validation_{kind}", "fit") for kind in ("data", "split")):
            return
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

    def optimizer_defaults(self, name: str) -> Params:
        rate = {"SGD": 0.01}.get(name, 1e-3) if name in _OPTIMIZERS.values() else None
        decay = 0.004 if name == "AdamW" else None
        momentum = {"momentum": 0.0} if name in ("SGD", "RMSprop") else {}
        return {"learning_rate": rate, "weight_decay": decay, **momentum}

    def named_optimizer(
        self, source: SourceCode, call: ast.Call, argument: str, value: ast.expr
    ) -> str | None:
        if argument != "optimizer" or called(call) != "compile":
            return None
        name = _OPTIMIZERS.get(str(literal(value)).lower())
        imported = source.imported_as("keras", "tensorflow.keras", "tensorflow")
        if not name or not imported:
            return None
        module = imported[1] + (".keras" if imported[0] == "tensorflow" else "")
        return f"{module}.optimizers.{name}"
