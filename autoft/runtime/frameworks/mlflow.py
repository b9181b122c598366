"""MLflow: its metrics and models, and one run for each trial, in a store that they share.

`start_run`, `log_metric`, `log_metrics` and the loggers all end in its client.
"""

from __future__ import annotations

import functools
import os
import shutil
from typing import Any
from urllib.parse import quote, unquote

from .. import channel, trackers, training
from ..isolation import current
from ..patching import wrap

MODELS = "mlflow_models"  # in the trial's working folder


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


def _on_model(client: Any, model_id: str, local_dir: str, *_: Any, **__: Any) -> None:
    _keep_model(local_dir, client.get_logged_model(model_id).name)


def _on_artifacts(client: Any, run_id: str, local_dir: str, artifact_path: Any = None) -> None:
    _keep_model(local_dir, artifact_path or "model")


def _keep_model(folder: str, name: str) -> None:
    """`log_model` saves to a temporary folder, and from there to a store, which may be remote."""
    target = os.path.abspath(os.path.join(MODELS, name))
    is_kept = os.path.abspath(folder) == target
    if (
        os.path.isfile(os.path.join(folder, "MLmodel"))
        and current.is_private(target)
        and not is_kept
    ):
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(folder, target)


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


def _share_store(class_name: str) -> Any:
    def patch(module: Any) -> None:
        store_class = getattr(module, class_name)
        original = store_class.__init__

        @functools.wraps(original)
        def __init__(store: Any, *uris: Any, **kwargs: Any) -> None:
            original(store, *map(_shared_place, uris), **kwargs)

        if trackers.GROUP in os.environ:
            store_class.__init__ = __init__

    return patch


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
    "mlflow.store.tracking.file_store": _share_store("FileStore"),
    "mlflow.store.tracking.sqlalchemy_store": _share_store("SqlAlchemyStore"),
}
