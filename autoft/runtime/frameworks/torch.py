"""PyTorch: optimizer steps and rates, which weights are evaluated, and which are saved."""

from __future__ import annotations

import functools
import os
import sys
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import channel, files, training, weights
from ..isolation import old_state
from ..isolation.current import redirect_argument
from ..patching import safely, wrap

TESTED = "torch 2.13"
_SETTINGS = ("lr", "weight_decay", "momentum")
_steps: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_hooks: list[Any] = []
_has_compiled = False


def tensors_in(saved: Any, depth: int = 4) -> Iterator[Any]:
    torch = sys.modules["torch"]
    if isinstance(saved, torch.nn.Module):
        saved = list(saved.parameters())
    if _is_plain(saved):
        yield saved.detach()
    elif depth and isinstance(saved, (Mapping, list, tuple)):
        for item in saved.values() if isinstance(saved, Mapping) else saved[:10_000]:
            yield from tensors_in(item, depth - 1)


def _is_plain(tensor: Any) -> bool:
    """Reading a sharded or lazy tensor may wait for other ranks, or compile a graph."""
    torch = sys.modules["torch"]
    is_dense = type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_sparse
    return is_dense and tensor.device.type in ("cpu", "cuda", "mps")


def _is_compiling() -> bool:
    compiler = getattr(sys.modules["torch"], "compiler", None)
    return hasattr(compiler, "is_compiling") and compiler.is_compiling()  # type: ignore[union-attr]


def _after_step(optimizer: Any) -> None:
    def settings() -> dict[str, list[Any]]:
        groups = optimizer.param_groups
        found = {name: [group.get(name) for group in groups] for name in _SETTINGS}
        return {**found, "initial_lr": [group.get("initial_lr") for group in groups]}

    _stop_looking()
    _steps[optimizer] = _steps.get(optimizer, 0) + 1
    training.optimizer_settings(_steps[optimizer], settings)
    training.step()


def _before_optimizer_load(_: Any, state_dict: Any) -> None:
    if state_dict.get("state") and not _steps:  # accelerate loads an empty one, to move it
        old_state.on_optimizer_load()


def sums(tensors: Sequence[Any], in_each_precision: bool) -> list[list[int]]:
    """Whole numbers add up to the same on any device. One copy to the host serves all tensors."""
    torch, found = sys.modules["torch"], []
    for tensor in tensors:
        flat = tensor.detach().reshape(-1)
        values = flat[:: max(len(flat) // weights.VALUES, 1) | 1].float()
        forms = [values, values.half(), values.bfloat16()] if in_each_precision else [values]
        bits = torch.stack([form.float() for form in forms]).view(torch.int32)
        found.append(bits.sum(1, dtype=torch.int64).to(tensors[0].device))
    return torch.stack(found).tolist() if found else []


def _report_weights(why: str, model: Any) -> None:
    if not _is_compiling():
        plain = [tensor for tensor in model.parameters() if _is_plain(tensor)]
        weights.report(why, model, [t for t in plain if t.requires_grad] or plain, sums)


def _on_evaluation_mode(model: Any) -> None:
    _report_weights("eval", model)
    _stop_looking()
    if not _has_compiled:
        _look_again_at_first_call(model)


def _look_again_at_first_call(model: Any) -> None:
    """A script may swap averaged weights in after `eval()`. The hook is gone after one call."""
    torch, pid = sys.modules["torch"], os.getpid()
    parts, reference = set(map(id, model.modules())), weakref.ref(model)

    def on_call(module: Any, _: Any) -> None:
        if _is_compiling() or torch.jit.is_tracing() or os.getpid() != pid:
            return
        if id(module) in parts:
            _stop_looking()
            if (model := reference()) is not None and not model.training:
                safely(_report_weights, "call", model)

    _hooks.append(torch.nn.modules.module.register_module_forward_pre_hook(on_call))


def _stop_looking() -> None:
    while _hooks:
        _hooks.pop().remove()


def _before_compile(*_: Any, **__: Any) -> None:
    """Compiled code is built anew when the hooks of all modules change."""
    global _has_compiled
    _has_compiled = True
    _stop_looking()


def _report_evaluation_mode(module_class: Any) -> None:
    """`eval()` ends here too, also where a library has its own."""
    original = module_class.train
    parents: list[Any] = []  # the call goes on to each submodule

    @functools.wraps(original)
    def train(module: Any, mode: bool = True) -> Any:
        if mode or parents or _is_compiling():
            return original(module, mode)
        parents.append(module)
        try:
            return original(module, mode)
        finally:
            parents.pop()
            safely(_on_evaluation_mode, module)

    module_class.train = train


def _after_state_dict(_: Any, model: Any, *args: Any, **named: Any) -> None:
    if not args and named.get("destination") is None:  # else a parent module is calling
        _report_weights("state_dict", model)


def _after_save(_: Any, obj: Any, f: Any, *args: Any, **named: Any) -> None:
    path = getattr(f, "name", None) if hasattr(f, "write") else f
    weights.saved(path, tensors_in(obj), sums)


def _patch_torch(torch: Any) -> None:
    def on_step(optimizer: Any, *_: Any) -> None:
        if not _is_compiling():
            safely(_after_step, optimizer)

    wrap(torch, "save", lambda obj, f, *_, **__: files.compiled_write(f), _after_save)
    redirect_argument(torch, "save", 1, "f", writes=True)
    redirect_argument(torch, "load", 0, "f")
    torch.serialization.save, torch.serialization.load = torch.save, torch.load
    wrap(torch.jit, "save", lambda m, f, *_, **__: files.compiled_write(f))
    wrap(torch.jit.RecursiveScriptModule, "save", lambda _, f, **__: files.compiled_write(f))
    redirect_argument(torch.jit.RecursiveScriptModule, "save", 1, "f", writes=True)
    redirect_argument(torch.jit, "save", 1, "f", writes=True)
    redirect_argument(torch.jit, "load", 0, "f")
    if hasattr(torch, "compile"):
        wrap(torch, "compile", _before_compile)
    module = torch.nn.Module
    _report_evaluation_mode(module)
    wrap(
        module, "load_state_dict", after=lambda _, model, *__, **___: _report_weights("load", model)
    )
    wrap(module, "state_dict", after=_after_state_dict)
    wrap(torch.optim.Optimizer, "load_state_dict", _before_optimizer_load)
    sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(on_step)


def patch_summary_writer(module: Any) -> None:
    def on_scalar(
        writer: Any, tag: str, scalar_value: Any, global_step: Any = None, *_: Any, **__: Any
    ) -> None:
        on_scalars(writer, "", {tag: scalar_value}, global_step)

    def on_scalars(
        writer: Any,
        main_tag: str,
        tag_scalar_dict: Any,
        global_step: Any = None,
        *_: Any,
        **__: Any,
    ) -> None:
        values = {f"{main_tag}/{tag}".lstrip("/"): x for tag, x in tag_scalar_dict.items()}
        folder = files.absolute(getattr(writer, "log_dir", None) or writer.logdir)
        training.metrics("TensorBoard", values, step=channel.number(global_step), folder=folder)

    wrap(module.SummaryWriter, "add_scalar", on_scalar)
    wrap(module.SummaryWriter, "add_scalars", on_scalars)


PATCHES = {"torch": _patch_torch, "torch.utils.tensorboard.writer": patch_summary_writer}
