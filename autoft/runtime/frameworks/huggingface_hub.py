"""The Hugging Face Hub: a trial may read from it, but changes nothing there."""

from __future__ import annotations

import os
import sys
from typing import Any

from ..isolation import current
from ..patching import replace

# The beginnings of the names of HfApi's methods that change a repository or a bucket.
_CHANGES = (
    *("create_", "upload_", "preupload_", "delete_", "permanently_delete_", "move_", "duplicate_"),
    *("update_repo", "super_squash", "merge_", "add_collection", "copy_files", "batch_bucket"),
)
_said = False


def _say_so() -> None:
    global _said
    if not _said:
        _said = True
        print("autoft: trials do not push to the Hub; the retrain command does", file=sys.stderr)


def _patch_api(module: Any) -> None:
    def skip(original: Any, api: Any, *args: Any, **kwargs: Any) -> Any:
        _say_so()
        repo = kwargs.get("repo_id") or (args[0] if args else "model")
        result = _result(module, api, original.__name__, str(repo))
        return api.run_as_future(lambda: result) if kwargs.get("run_as_future") else result

    for name in [name for name in vars(module.HfApi) if name.startswith(_CHANGES)]:
        replace(module.HfApi, name, skip)
        if hasattr(module, name):  # a method of the module's own HfApi, bound at import
            setattr(module, name, getattr(module.api, name))


def _result(module: Any, api: Any, method: str, repo: str) -> Any:
    """What callers read from a method's result."""
    url = f"{api.endpoint}/{repo if '/' in repo else 'user/' + repo}"
    if method == "create_repo":
        return module.RepoUrl(url, endpoint=api.endpoint)
    if method not in ("create_commit", "upload_file", "upload_folder"):
        return None
    fields = {"commit_message": "", "commit_description": "", "oid": "0" * 40}
    if "_endpoint" in module.CommitInfo.__dataclass_fields__:
        fields["_endpoint"] = api.endpoint
    return module.CommitInfo(commit_url=f"{url}/commit/{fields['oid']}", **fields)


def skip_push(*names: str) -> Any:
    """These first read from the repository that they take for created, or push through git."""

    def patch(module: Any) -> None:
        def push_to_hub(*_: Any, **__: Any) -> str:
            _say_so()
            return ""

        for name in names:
            getattr(module, name).push_to_hub = push_to_hub

    return patch


def _with_shared_cache(original: Any, repo_id: str, *args: Any, **kwargs: Any) -> Any:
    """What each trial would download into a folder of its own goes into one cache for all."""
    cache = kwargs.get("cache_dir") or sys.modules["huggingface_hub.constants"].HF_HUB_CACHE
    name = "--".join([f"{kwargs.get('repo_type') or 'model'}s", *repo_id.split("/")])
    if current.view and len(args) < 2:
        if current.is_new(os.path.join(os.path.expanduser(cache), name)):
            kwargs["cache_dir"] = os.path.join(current.view.policy.store, "hub")
        if kwargs.get("local_dir") and current.is_new(kwargs["local_dir"]):
            original(repo_id, *args, **{**kwargs, "local_dir": None})  # it copies from that
    return original(repo_id, *args, **kwargs)


def _share_downloads(module: Any) -> None:
    for name in ("hf_hub_download", "try_to_load_from_cache", "snapshot_download"):
        if getattr(getattr(module, name, None), "__module__", "") == module.__name__:
            replace(module, name, _with_shared_cache)


TESTED = "huggingface_hub 2.9"
PATCHES = {
    "huggingface_hub.file_download": _share_downloads,
    "huggingface_hub._snapshot_download": _share_downloads,
    "huggingface_hub.hf_api": _patch_api,
    "huggingface_hub.repository": skip_push("Repository"),
}
