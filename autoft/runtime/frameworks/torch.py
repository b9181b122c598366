"""PyTorch: optimizer steps and rates, which weights are evaluated, and which are saved."""

from __future__ import annotations

import functools
import os
import sys
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import channel, files, training, weights
from ..patching import safely, wrap

TESTED = "torch 2.13"
_LAYER_SETTINGS = ("p", "label_smoothing", "out_features", "out_channels", "embedding_dim")
_BATCH = "the size of a batch"
_DYNAMO, _ENTER_COMPILED = "torch._dynamo.eval_frame", "_maybe_set_eval_frame"
_MOST_CALLS = 20_000  # of layers; a script that only scores a model never takes a step
# Modules that were put in evaluation mode: since the last step, before it, and for every step.
_since_step: weakref.WeakSet[Any] = weakref.WeakSet()
_in_last_step: weakref.WeakSet[Any] = weakref.WeakSet()
_frozen: weakref.WeakSet[Any] = weakref.WeakSet()
_steps: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_hooks: list[Any] = []
_awaited: list[weakref.ref[Any]] = []  # the model whose first call those hooks wait for
_may_hook = True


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
        found: dict[str, list[Any]] = {}
        for group in optimizer.param_groups:
            for name, value in group.items():
                if name != "params" and not name.startswith("param_"):
                    found.setdefault(name, []).extend(value if type(value) is tuple else [value])
        return found

    def mark_weights() -> None:
        tensors = [t for group in optimizer.param_groups for t in group["params"] if _is_plain(t)]
        trained = [tensor for tensor in tensors if tensor.requires_grad]
        weights.mark(trained, sums, on_gpu=any(t.device.type != "cpu" for t in trained[:1]))

    _note_frozen_parts()
    _stop_looking()
    _first_step.end()
    _steps[optimizer] = _steps.get(optimizer, 0) + 1
    training.optimizer_step(_steps[optimizer], settings, mark_weights)
    training.step()


class _FirstStep:
    """Until the first step: the numbers of the layers that run, the batch's size, and the loss."""

    def __init__(self) -> None:
        self._undo: list[Any] = []
        self._numbers: dict[str, set[float]] = {}
        self._calls = 0

    def begin(self, torch: Any) -> None:
        backward = torch.autograd.backward

        @functools.wraps(backward)
        def first_backward(tensors: Any, *args: Any, **kwargs: Any) -> Any:
            if self._undo and not _is_compiling():
                safely(self._note_loss, tensors)
            return backward(tensors, *args, **kwargs)

        hook = torch.nn.modules.module.register_module_forward_pre_hook(self._on_call)
        torch.autograd.backward = first_backward
        self._undo = [hook.remove, lambda: setattr(torch.autograd, "backward", backward)]

    def end(self) -> None:
        while self._undo:
            self._undo.pop()()
        if self._numbers:
            channel.send("in_use", numbers={p: list(x)[:50] for p, x in self._numbers.items()})
            self._numbers = {}

    def _note_loss(self, loss: Any) -> None:
        if _is_plain(loss) and loss.numel() == 1 and training.leaves_marks():
            channel.send("mark", kind="loss", number=channel.number(loss), on_gpu=False)
        self.end()

    def _on_call(self, module: Any, inputs: Any) -> None:
        torch = sys.modules["torch"]
        if _is_compiling() or torch.jit.is_tracing():
            return
        self._calls += 1
        if self._calls > _MOST_CALLS:
            self.end()
        elif module.training and torch.is_grad_enabled():
            kind = type(module)
            for name in _LAYER_SETTINGS if kind.__module__.startswith("torch.nn.") else ():
                if type(value := vars(module).get(name)) in (int, float):
                    self._numbers.setdefault(f"{kind.__name__}.{name}", set()).add(value)
            for batch in inputs[:1] if _BATCH not in self._numbers else ():
                if type(batch) is torch.Tensor and not batch.is_nested:
                    self._numbers[_BATCH] = set(batch.shape[:1])


_first_step = _FirstStep()


def _before_optimizer_load(_: Any, state_dict: Any) -> None:
    if state_dict.get("state") and not _steps:  # accelerate loads an empty one, to move it
        channel.send("optimizer_loaded")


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


def _note_frozen_parts() -> None:
    """Called at a step. What is in evaluation mode at two in a row, each time anew, is frozen."""
    global _in_last_step
    if not (_since_step or _in_last_step):
        return
    staying = weakref.WeakSet(module for module in _since_step if not module.training)
    _frozen.update(staying & _in_last_step)
    _in_last_step = staying
    _since_step.clear()


def _on_evaluation_mode(model: Any) -> None:
    """A batch norm or a teacher may be put in this mode for each step, which is no validation."""
    if type(model).__hash__ is None or model in _frozen:
        return
    _since_step.add(model)
    _report_weights("eval", model)
    _look_again_at_first_call(model)


def _after_load(_: Any, model: Any, *args: Any, **named: Any) -> None:
    _report_weights("load", model)
    if not model.training:
        _look_again_at_first_call(model)


def _look_again_at_first_call(model: Any) -> None:
    """A script may swap averaged weights in after `eval()`. The hook is gone after one call."""
    if not _may_hook or next(model.parameters(), None) is None:  # a loss function has no weights
        return
    _stop_looking()
    torch, pid = sys.modules["torch"], os.getpid()
    parts = set(map(id, model.modules()))

    def on_call(module: Any, _: Any) -> None:
        if _is_compiling() or torch.jit.is_tracing() or os.getpid() != pid:
            return
        if id(module) in parts:
            safely(_look_now)

    _awaited.append(weakref.ref(model))
    _hooks.append(torch.nn.modules.module.register_module_forward_pre_hook(on_call))


def _look_now() -> None:
    if _is_compiling():
        return
    models = [reference() for reference in _awaited]
    _stop_looking()
    for model in models:
        if model is not None and not model.training:
            _report_weights("call", model)


def _stop_looking() -> None:
    _awaited.clear()
    while _hooks:
        _hooks.pop().remove()


def _after_compile(*_: Any, **__: Any) -> None:
    """Compiled code is built anew when the hooks of all modules change, so it must meet none."""
    global _may_hook
    _may_hook = hasattr(sys.modules.get(_DYNAMO), _ENTER_COMPILED)
    _stop_looking()
    _first_step.end()


def _patch_dynamo(module: Any) -> None:
    def before_entry(compiler: Any) -> None:
        if compiler is not None and _awaited:
            _look_now()

    if hasattr(module, _ENTER_COMPILED):
        wrap(module, _ENTER_COMPILED, before_entry)
    hooks = sys.modules["torch.nn.modules.module"]
    if hasattr(hooks, "_has_any_global_hook"):  # a compiled module asks even earlier, and warns
        wrap(hooks, "_has_any_global_hook", _look_now)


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

    wrap(torch, "save", after=_after_save)
    for owner in (torch, torch.jit):
        files.watch_argument(owner, "save", 1, "f", files.SAVE)
        files.watch_argument(owner, "load", 0, "f")
    files.watch_argument(torch.jit.RecursiveScriptModule, "save", 1, "f", files.SAVE)
    torch.serialization.save, torch.serialization.load = torch.save, torch.load
    if hasattr(torch, "compile"):
        wrap(torch, "compile", after=_after_compile)
    _first_step.begin(torch)
    module = torch.nn.Module
    _report_evaluation_mode(module)
    wrap(module, "load_state_dict", after=_after_load)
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
        folder = files.own_path(getattr(writer, "log_dir", None) or writer.logdir)
        training.metrics("TensorBoard", values, step=channel.number(global_step), folder=folder)

    wrap(module.SummaryWriter, "add_scalar", on_scalar)
    wrap(module.SummaryWriter, "add_scalars", on_scalars)


PATCHES = {
    "torch": _patch_torch,
    _DYNAMO: _patch_dynamo,
    "torch.utils.tensorboard.writer": patch_summary_writer,
}
