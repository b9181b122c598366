"""For scripts with a PyTorch loop of their own: start from a parent's weights, and save."""

import os
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from autoft.runtime.report import is_main_process

__all__ = ["load", "load_parent", "save"]

_FILE = "model.safetensors"


def save(
    model: torch.nn.Module, fallback: str | os.PathLike[str] | None = None, *, best: bool = False
) -> Path | None:
    """Write the weights into the trial's folder; outside a search into `fallback`, if given.

    Args:
        model: Wrappers from DDP, DataParallel and torch.compile are taken off.
        fallback: The folder to write into outside a search.
        best: Write into best_model/, for a script that saves only when its score improves.

    Returns:
        The file, or None where nothing was written.
    """
    trial = os.environ.get("AUTOFT_TRIAL_DIR")
    folder = Path(trial, "model") if trial else fallback
    # Every rank takes part: a sharded model gathers its weights here.
    state = _bare(model).state_dict()
    if folder is None or not is_main_process():
        return None
    file = Path(folder, "best_model" if best else "", _FILE)
    file.parent.mkdir(parents=True, exist_ok=True)
    # Copies, since safetensors refuses tensors that share memory, as tied weights do.
    tensors = {name: value.to("cpu", copy=True).contiguous() for name, value in state.items()}
    draft = file.with_name(f".{_FILE}.part")
    try:
        save_file(tensors, draft, metadata={"format": "pt"})
        # Only Windows needs the right to write, which would hide from autoft what the file holds.
        with draft.open("rb+" if os.name == "nt" else "rb") as written:
            os.fsync(written.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    return file


def load(model: torch.nn.Module, path: str | os.PathLike[str]) -> None:
    """Load what `save` wrote, given the file or its folder, such as a search's `best_model`."""
    _bare(model).load_state_dict(load_file(Path(path, _FILE) if os.path.isdir(path) else path))


def load_parent(model: torch.nn.Module) -> bool:
    """Load the weights that this trial continues from. False, and no change, if it has none."""
    parent = os.environ.get("AUTOFT_PARENT_MODEL")
    if parent:
        load(model, parent)
    return bool(parent)


def _bare(model: torch.nn.Module) -> torch.nn.Module:
    """The model without the wrappers that put a prefix before its weights' names."""
    if isinstance(model, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return _bare(model.module)
    compiled = model._modules.get("_orig_mod")
    return model if compiled is None else _bare(compiled)
