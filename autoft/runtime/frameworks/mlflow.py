"""MLflow: its metrics, and one run for each trial, in a store that they share.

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


def _shared_places(uris: tuple[Any, ...]) -> list[Any]:
    """For a store and its artifacts. The user's own store gets the runs, if there is one.

    A new one in the project goes into the output folder, where all trials find it.
    """
    places, in_output = [], None
    for uri in uris:
        local = _local_path(uri)
        original = local and isolation_python.project_path(local[1])
        if not (local and original):
            places.append(uri)
            continue
        if in_output is None:
            in_output = not isolation_python.exists_in_project(original)
        if in_output:
            output_folder = os.path.dirname(os.path.dirname(os.environ["AUTOFT_TRIAL_DIR"]))
            path = os.path.join(output_folder, "mlflow", os.path.basename(original))
            os.makedirs(os.path.dirname(path), exist_ok=True)
        else:
            isolation_python.share(original)
            path = original
        scheme, _, query = local
        places.append(scheme + (quote(path) if scheme == "file://" else path) + query)
    return places


def _share_store(class_name: str) -> Any:
    def patch(module: Any) -> None:
        store_class = getattr(module, class_name)
        original = store_class.__init__

        @functools.wraps(original)
        def __init__(store: Any, *uris: Any, **kwargs: Any) -> None:
            original(store, *_shared_places(uris), **kwargs)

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
