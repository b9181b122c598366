"""The random generators of a script that does not seed them. Its own seed always wins."""

from __future__ import annotations

import os

from . import channel, origin, patching
from .report import is_main_process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COUNTER = ".processes"  # in the trial's folder; a byte for each seed that a process has got
_COMMON_SEED = 1_234_567
_WORDS, _MOST_TURNS = 624, 100
_LOOKS = ("genericpath", "pathlib")  # with `exists` and the like
_MODULES = ("random", "numpy.random", "torch")
_first_states: dict[str, tuple[int, ...]] = {}
_may_share = False


def start() -> None:
    """With a seed from autoft, a control can repeat the run. Each trial has another."""
    global _may_share
    _may_share = "AUTOFT_TRIAL_DIR" in os.environ
    seed = channel.setting("random_state")
    if seed is not None and _may_share:
        seed = _for_this_process(seed, b"s")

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
    if _may_share and not channel.is_forked_by_script() and origin.is_called_by_user(_LOOKS):
        _may_share = False
        if is_main_process():
            patching.safely(_share)


def _share() -> None:
    seed = _for_this_process(_COMMON_SEED, b"c")

    def seed_if_unseeded(module: Any) -> None:
        if _is_unseeded(module):
            _seed(getattr(module, "default_generator", module), seed)  # not torch's on the GPU

    for name in _MODULES:
        patching.after_import(name, seed_if_unseeded)


def _for_this_process(seed: int, kind: bytes) -> int:
    """Two processes of a trial must not draw the same."""
    with open(os.path.join(os.environ["AUTOFT_TRIAL_DIR"], COUNTER), "a+b", buffering=0) as file:
        file.write(kind)
        end = file.tell()
        file.seek(0)
        return (seed + 1_000_003 * file.read(end).count(kind)) % 2**32


def _seed(generator: Any, seed: int) -> None:
    (getattr(generator, "manual_seed", None) or generator.seed)(seed)


def _state(module: Any) -> tuple[int, ...]:
    """torch's seed, or the words of a Mersenne Twister, which change after each 624 draws."""
    if module.__name__ == "torch":
        return (module.initial_seed(),)
    words = module.getstate()[1] if module.__name__ == "random" else module.get_state()[1].tolist()
    return tuple(words[:_WORDS])


def _is_unseeded(module: Any) -> bool:
    """Whether its first state leads to the present one. Imports may have drawn a few numbers."""
    import _random

    first, now = _first_states[module.__name__], _state(module)
    if first == now or module.__name__ == "torch":
        return first == now
    twister: Any = _random.Random()
    twister.setstate((*first, _WORDS))
    for _ in range(_MOST_TURNS):
        twister.getrandbits(32 * _WORDS)
        if twister.getstate()[:_WORDS] == now:
            return True
    return False
