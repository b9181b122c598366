"""The random generators of a script that does not seed them. Its own seed always wins."""

from __future__ import annotations

import os

from . import channel, origin, patching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COUNTER = ".processes"  # in the trial's folder; a byte for each Python process so far
_COMMON_SEED = 1_234_567
_MODULES = ("random", "numpy.random", "torch")
_first_states: dict[str, object] = {}
_may_share = False


def start() -> None:
    """With a seed from autoft, a control can repeat the run. Each trial has another."""
    global _may_share
    _may_share = True
    seed = channel.setting("random_state")
    if seed is not None and "AUTOFT_TRIAL_DIR" in os.environ:
        with open(os.path.join(os.environ["AUTOFT_TRIAL_DIR"], COUNTER), "ab", buffering=0) as file:
            file.write(b".")
            seed = (seed + 1_000_003 * file.tell()) % 2**32  # two processes must not draw the same

    def begin(module: Any) -> None:
        if seed is not None:
            _seed(module, seed)
        _first_states[module.__name__] = _state(module)

    for name in _MODULES:
        patching.after_import(name, begin)


def on_missing_file() -> None:
    """The script may be about to draw a split and cache it, which alone it would do only once.

    Each trial makes that file anew. So all draw the same from here on, or their scores would be of
    different validation sets.
    """
    global _may_share
    if _may_share and not channel.is_forked_by_script() and origin.is_called_by_user():
        _may_share = False
        for name in _MODULES:
            patching.after_import(name, _share_if_unseeded)


def _share_if_unseeded(module: Any) -> None:
    if _state(module) == _first_states[module.__name__]:
        _seed(getattr(module, "default_generator", module), _COMMON_SEED)  # not torch's on the GPU


def _seed(generator: Any, seed: int) -> None:
    (getattr(generator, "manual_seed", None) or generator.seed)(seed)


def _state(module: Any) -> object:
    """Only torch tells its seed. With the others, a draw cannot be told from a new seed."""
    if module.__name__ == "torch":
        return module.initial_seed()
    if module.__name__ == "random":
        return module.getstate()
    _, words, position, *_ = module.get_state()
    return words.tobytes(), position
