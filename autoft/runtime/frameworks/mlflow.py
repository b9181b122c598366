"""MLflow: its metrics and models, and one run for each trial, in a store that they share.

`start_run`, `log_metric`, `log_metrics` and the loggers all end in its client.
"""

from __future__ import annotations

import os
import shutil
from typing import Any
from urllib.parse import quote, unquote

from .. import channel, trackers, training
from ..isolation import current
from ..patching import replace, wrap

MODELS = "mlflow_models"  # in the trial's working folder


def _on_metric(
    _: Any,
    run_id: str,
    key: str,
    value: Any,
    timestamp: Any = None,
    step: Any = None,
    *__: Any,
    **___: Any,
) -> None:
    training.metrics("MLflow", {key: value}, step=channel.number(step) or None)  # 0: no step


def _on_batch(client: Any, run_id: str, metrics: Any = (), *_: Any, **__: Any) -> None:
    for metric in metrics if isinstance(metrics, (list, tuple)) else ():
        _on_metric(client, run_id, metric.key, metric.value, step=metric.step)


def _on_model(client: Any, model_id: str, local_dir: str, *_: Any, **__: Any) -> None:
    _keep_model(local_dir, client.get_logged_model(model_id).name)


def _on_artifacts(client: Any, run_id: str, local_dir: str, artifact_path: Any = None) -> None:
    _keep_model(local_dir, artifact_path or "model")


def _keep_model(folder: str, name: str) -> None:
    """`log_model` saves to a temporary folder, and from there to a store, which may be remote."""
    target = os.path.abspath(os.path.join(MODELS, name))
    is_model = os.path.isfile(os.path.join(folder, "MLmodel"))
    if is_model and current.is_private(target) and os.path.abspath(folder) != target:
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(folder, target)


def _name_runs(client_class: Any) -> None:
    parent = os.environ.pop("MLFLOW_RUN_ID", None)  # all trials would write into that one run

    def create_for_trial(
        create_run: Any,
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

    replace(client_class, "create_run", create_for_trial)


def _local_path(uri: Any) -> tuple[str, str, str] | None:
    """A local store's scheme, path and query."""
    text = "" if uri is None else os.fspath(uri)
    if text.startswith("sqlite:///") and ":memory:" not in text:
        path, mark, query = text[len("sqlite:///") :].partition("?")
        return "sqlite:///", unquote(path), mark + query
    if text.startswith("file:"):
        path = text[len("file://") :] if text.startswith("file:///") else text[len("file:") :]
        return "file://", unquote(path), ""
    return ("", text, "") if text and "://" not in text else None


def _shared_place(uri: Any) -> Any:
    """A store that the user has not shared moves to the output folder, where all trials find it."""
    local = _local_path(uri)
    if not (local and current.view and current.is_private(local[1])):
        return uri
    scheme, path, query = local
    folder = os.path.join(os.path.dirname(current.view.policy.store), "mlflow")
    os.makedirs(folder, exist_ok=True)
    path = os.path.join(folder, os.path.basename(os.path.abspath(path)))
    return scheme + (quote(path) if scheme == "file://" else path) + query


def _share_store(store_class: Any) -> None:
    def open_shared(original: Any, store: Any, *uris: Any, **kwargs: Any) -> None:
        original(store, *map(_shared_place, uris), **kwargs)

    if trackers.GROUP in os.environ:
        replace(store_class, "__init__", open_shared)


def _patch(module: Any) -> None:
    if trackers.GROUP in os.environ:
        _name_runs(module.MlflowClient)
    wrap(module.MlflowClient, "log_metric", _on_metric)
    wrap(module.MlflowClient, "log_batch", _on_batch)
    wrap(module.MlflowClient, "log_artifacts", _on_artifacts)
    if hasattr(module.MlflowClient, "log_model_artifacts"):  # since MLflow 3
        wrap(module.MlflowClient, "log_model_artifacts", _on_model)


TESTED = "mlflow 3.19"
PATCHES = {
    "mlflow.tracking.client": _patch,
    "mlflow.store.tracking.file_store": lambda module: _share_store(module.FileStore),
    "mlflow.store.tracking.sqlalchemy_store": lambda module: _share_store(module.SqlAlchemyStore),
}
