"""Which of the files that a trial wrote hold a model."""

import os
import re
from pathlib import PurePath

from autoft.metrics.timeline import Write
from autoft.storage import kinds

_NO_MODEL = re.compile(
    r"\.(log|csv|tsv|jsonl|ya?ml|md|png|jpe?g|svg|pdf|html|lock|py|wandb|db|arrow|parquet)$|tfevents"
)
OF_A_MODEL = re.compile(
    r"model|weight|checkpoint|ckpt|net|param|best|last|final|epoch|step|iter|fold"
)
_TRAINING_STATE = re.compile(r"(optim|sched|scaler|rng_state|random_states|training_args)")
_RESULTS = re.compile(
    r"pred|prob|logit|loss|idx|index|split|tokenizer|histor|metric|result|score|oof|cache|embedding|feature|label|vocab"
)
_ONLY_MODELS = {".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".keras"}
_NO_TIER = 4


def tier(write: Write) -> int:
    """How surely a file holds a model; 0 is the surest."""
    name = os.path.basename(write.path).lower()
    if _NO_MODEL.search(name) or _TRAINING_STATE.match(name):
        return _NO_TIER
    if states_in(write):
        return 0
    if _RESULTS.search(name) and not re.search("model|checkpoint|ckpt|weight|epoch|best", name):
        return _NO_TIER
    if write.by_library:
        return 0 if OF_A_MODEL.search(name) else 1
    has_suffix = kinds.is_weights(PurePath(name))
    if not has_suffix and ("config" in name or "args" in name):
        return _NO_TIER
    signs = has_suffix + bool(OF_A_MODEL.search(short_name(write.path)))
    return 3 - signs


def states_in(write: Write) -> list[int]:
    return states_in(write.copy_of) if write.copy_of else write.states


def models_among(writes: list[Write]) -> list[Write]:
    """The files of the surest tier. Beside them, a file of the same type is a model too."""
    tiers = {write: tier(write) for write in writes}
    surest = min(tiers.values(), default=_NO_TIER)
    types = {os.path.splitext(w.path)[1] for w in writes if tiers[w] == surest} & _ONLY_MODELS
    return [
        write
        for write, own in tiers.items()
        if own < _NO_TIER
        and (own == surest or (surest and os.path.splitext(write.path)[1] in types))
    ]


def short_name(path: str) -> str:
    """A file's name with its folder's."""
    return "/".join(path.lower().split(os.sep)[-2:])


def says_best(path: str) -> bool:
    return "best" in short_name(path)


def is_training_state(path: str) -> bool:
    name = os.path.basename(path).lower()
    return bool(_TRAINING_STATE.match(name)) and not name.startswith("training_args")


def is_for_resuming(write: Write, others: list[Write]) -> bool:
    """A numbered folder, such as checkpoint-500/, below the model that the script saved last."""
    folder = os.path.dirname(write.path)
    if not re.search(r"\d$", folder):
        return False
    above = (other for other in others if os.path.dirname(other.path) == os.path.dirname(folder))
    return any(other.moment.tick > write.moment.tick for other in above)


def plainness(path: str) -> tuple[int, bool, bool, str]:
    """Orders files that hold the same model: the one that a user would pick comes first."""
    name = os.path.basename(path)
    return path.count(os.sep), not says_best(path), bool(re.search(r"\d", name)), path
