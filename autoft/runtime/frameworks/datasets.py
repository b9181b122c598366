"""`datasets` names its cache's files by what is in them, so all trials can use one cache."""

from __future__ import annotations

import os
from typing import Any

from ..isolation import current
from ..patching import replace
from .huggingface_hub import skip_push


def _share_cache(original: Any, builder: Any, *args: Any, **kwargs: Any) -> None:
    original(builder, *args, **kwargs)
    folder = builder.cache_dir
    if current.view and not args and "://" not in folder and current.is_new(folder):
        shared = os.path.join(current.view.policy.store, "datasets")
        original(builder, **{**kwargs, "cache_dir": shared})


TESTED = "datasets 5.2"
PATCHES = {
    "datasets.builder": lambda module: replace(module.DatasetBuilder, "__init__", _share_cache),
    "datasets.arrow_dataset": skip_push("Dataset"),
    "datasets.dataset_dict": skip_push("DatasetDict"),
}
