"""The weights in a saved model's folder. No code in a checkpoint is ever run."""

import importlib.util
import json
import pickle
import re
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from autoft.core.errors import AutoftError, InputError
from autoft.frameworks import FRAMEWORKS
from autoft.storage.kinds import TORCH_WEIGHTS

if TYPE_CHECKING:
    import numpy.typing as npt
    import torch

_SUFFIXES = (*TORCH_WEIGHTS, ".index.json")
_NOT_WEIGHTS = re.compile(r"\.|(optimizer|scheduler|scaler|rng_state|training_args)[._]")
_WRAPPERS = ("state_dict", "model_state_dict", "model_state", "model", "net", "module")


def read_weights(path: Path) -> "dict[str, torch.Tensor]":
    """From a file, or from the one model in a folder."""
    if not all(map(importlib.util.find_spec, ("torch", "safetensors"))):
        raise AutoftError("reading weights needs PyTorch: pip install torch safetensors")
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    file = _only_model(path) if path.is_dir() else path
    try:
        if file.name.endswith(".index.json"):
            return {k: v for shard in _shards(file) for k, v in read_weights(shard).items()}
        return load_file(file) if file.suffix == ".safetensors" else _read_checkpoint(file)
    except (pickle.UnpicklingError, LookupError, struct.error, UnicodeError):
        raise InputError(f"{file} is damaged, or cannot be read without running code") from None
    except (OSError, EOFError, RuntimeError, SafetensorError) as error:
        raise InputError(f"cannot read weights from {file}: {error}") from None


def as_array(tensor: "torch.Tensor") -> "npt.NDArray[Any]":
    import torch

    # numpy has no bfloat16 or 8-bit floats, and float32 holds them exactly.
    narrow = tensor.is_floating_point() and tensor.dtype not in (torch.float16, torch.float64)
    return (tensor.float() if narrow else tensor).numpy(force=True)


def _only_model(folder: Path) -> Path:
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.name.endswith(_SUFFIXES) and not _NOT_WEIGHTS.match(file.name) and file.is_file()
    ]
    shards = {shard for file in files if file.suffix == ".json" for shard in _shards(file)}
    files = [file for file in files if file not in shards]
    files = [file for file in files if not _is_earlier_state(file)] or files
    if not files:
        raise InputError(f"{folder} holds no PyTorch or safetensors weights")
    if len(files) > 1:
        names = ", ".join(file.relative_to(folder).as_posix() for file in files)
        raise InputError(f"{folder} holds several models; choose one with file=: {names}")
    return files[0]


def _is_earlier_state(file: Path) -> bool:
    return any(one.checkpoint_folders.fullmatch(file.parent.name) for one in FRAMEWORKS)


def _shards(index: Path) -> list[Path]:
    try:
        names = set(json.loads(index.read_bytes())["weight_map"].values())
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{index} is not an index of weights") from None
    return [index.parent / name for name in sorted(names)]


class _Ignored:
    """Stands in for each class that a checkpoint names, as its saved settings do."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def _read_checkpoint(file: Path) -> "dict[str, torch.Tensor]":
    import torch
    from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

    try:
        foreign = get_unsafe_globals_in_checkpoint(file)
    except ValueError:  # not a zip file: the format from before torch 1.6 cannot be listed
        foreign = []
    with safe_globals([(_Ignored, name) for name in foreign]):
        saved = torch.load(file, map_location="cpu", weights_only=True)
    if isinstance(saved, Mapping):
        for state in (*map(saved.get, _WRAPPERS), saved):
            if isinstance(state, Mapping) and any(map(torch.is_tensor, state.values())):
                return {name: value for name, value in state.items() if torch.is_tensor(value)}
    raise InputError(f"{file} holds no state dict; a whole pickled model is not loaded")
