"""The few caches that all trials share: each names its files by what is in them."""

import getpass
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

# Besides models and data sets, the Hub's library keeps these in its cache.
_HUB_ENTRY = re.compile(r"[a-z]+--.*|\.locks|blobs|version.*\.txt|CACHEDIR\.TAG|tmp\w+")
_HUB_VARIABLES = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "TRANSFORMERS_CACHE")


def hub_folders(cwd: str) -> list[str]:
    """The Hugging Face caches. A variable may name a folder that has other uses too."""

    def named(variable: str) -> Path | None:
        value = os.environ.get(variable)
        return Path(cwd, os.path.expanduser(value)) if value else None

    home = named("HF_HOME") or _cache_home() / "huggingface"
    folders = [home / "xet"]
    if not named("HF_HOME"):
        folders += [home / "datasets", home / "modules"]
    for folder in filter(None, [home / "hub", *map(named, _HUB_VARIABLES)]):
        names = os.listdir(folder) if folder.is_dir() else []
        if all(map(_HUB_ENTRY.fullmatch, names)) and (names or not folder.is_relative_to(cwd)):
            folders.append(folder)
    for folder in filter(
        None, [named("HF_HOME") and home / "datasets", named("HF_DATASETS_CACHE")]
    ):
        folders += [info.parent for info in folder.glob("*/*/?.?.?/*/dataset_info.json")]
    for folder in folders:
        with suppress(OSError):  # a home that is read-only
            if not folder.is_relative_to(cwd):
                folder.mkdir(parents=True, exist_ok=True)  # the walls need folders that exist
    return [os.path.realpath(folder) for folder in folders if folder.is_dir()]


def compiler_folders(store: Path) -> dict[str, str]:
    """By their variables: the usual folder if the user has it, else one in the search's store."""
    usual = {
        "CUDA_CACHE_PATH": Path.home() / ".nv/ComputeCache",
        "TRITON_CACHE_DIR": Path.home() / ".triton/cache",
        "TORCH_EXTENSIONS_DIR": _cache_home() / "torch_extensions",
        "PYTORCH_KERNEL_CACHE_PATH": _cache_home() / "torch/kernels",
        "TORCHINDUCTOR_CACHE_DIR": Path(tempfile.gettempdir(), f"torchinductor_{_user()}"),
    }
    folders = {}
    for variable, folder in usual.items():
        if variable in os.environ or not folder.is_dir():
            folder = store / variable.partition("_")[0].lower()
        folders[variable] = os.path.realpath(folder)
    return folders


def _cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def _user() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return ""
