"""MLflow: its metrics, and one run for each trial, in the user's own store.

`start_run`, `log_metric`, `log_metrics` and the loggers all end in its client.
"""

from __future__ import annotations

import functools
import os
from typing import Any
from urllib.parse import quote, unquote

from .. import channel, isolation_python, trackers, training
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


def _name_runs(client_class: Any) -> None:
    create_run = client_class.create_run
    parent = os.environ.pop("MLFLOW_RUN_ID", None)  # all trials would write into that one run

    @functools.wraps(create_run)
    def create_for_trial(
        client: Any,
        experiment_id: str,
        start_time: Any = None,
        tags: Any = None,
        run_name: Any = None,
    ) -> Any:
        tags = {"autoft.search": os.environ[trackers.GROUP], **(tags or {})}
        tags["autoft.trial"] = os.environ["AUTOFT_TRIAL"]
        tags["mlflow.runName"] = trackers.run_name(run_name or tags.get("mlflow.runName"))
        if parent:
            tags.setdefault("mlflow.parentRunId", parent)
        run = create_run(client, experiment_id, start_time, tags)

        def close() -> None:
            if client.get_run(run.info.run_id).info.status == "RUNNING":
                client.set_terminated(run.info.run_id, "KILLED")

        trackers.close_on_stop(close)
        return run

    client_class.create_run = create_for_trial


def _in_users_project(uri: Any) -> Any:
    """A local store is the user's own, so that `mlflow ui` shows the trials."""
    if uri is None:
        return None
    text = os.fspath(uri)
    if text.startswith("sqlite:///"):
        path, mark, query = text[len("sqlite:///") :].partition("?")
        return f"sqlite:///{isolation_python.share(unquote(path))}{mark}{query}"
    if text.startswith("file:"):
        path = text[len("file://") :] if text.startswith("file:///") else text[len("file:") :]
        return f"file://{quote(isolation_python.share(unquote(path)))}"
    return uri if "://" in text else isolation_python.share(text)


def _share_store(class_name: str) -> Any:
    def patch(module: Any) -> None:
        store_class = getattr(module, class_name)
        original = store_class.__init__

        @functools.wraps(original)
        def __init__(store: Any, *places: Any, **kwargs: Any) -> None:
            original(store, *map(_in_users_project, places), **kwargs)

        if trackers.GROUP in os.environ:
            store_class.__init__ = __init__

    return patch


def _patch(module: Any) -> None:
    if trackers.GROUP in os.environ:
        _name_runs(module.MlflowClient)
    wrap(module.MlflowClient, "log_metric", _on_metric)
    wrap(module.MlflowClient, "log_batch", _on_batch)


PATCHES = {
    "mlflow.tracking.client": _patch,
    "mlflow.store.tracking.file_store": _share_store("FileStore"),
    "mlflow.store.tracking.sqlalchemy_store": _share_store("SqlAlchemyStore"),
}
