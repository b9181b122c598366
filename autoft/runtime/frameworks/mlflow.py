"""MLflow: `log_metric`, `log_metrics` and the loggers all end in its client."""

from __future__ import annotations

from typing import Any

from .. import channel, training
from ..patching import wrap


def _on_metric(
    client: Any,
    run_id: str,
    key: str,
    value: Any,
    timestamp: Any = None,
    step: Any = None,
    *_: Any,
    **__: Any,
) -> None:
    _report({key: value}, step)


def _on_batch(client: Any, run_id: str, metrics: Any = (), *_: Any, **__: Any) -> None:
    for metric in metrics if isinstance(metrics, (list, tuple)) else ():
        _report({metric.key: metric.value}, metric.step)


def _report(values: dict[str, Any], step: Any) -> None:
    training.metrics("MLflow", values, step=channel.number(step) or None)  # 0 stands for no step


def _patch(module: Any) -> None:
    wrap(module.MlflowClient, "log_metric", _on_metric)
    wrap(module.MlflowClient, "log_batch", _on_batch)


PATCHES = {"mlflow.tracking.client": _patch}
