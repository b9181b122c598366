"""Which of a trial's files may hold a model. This helps to find a score, and drops no file."""

import os
import re
from pathlib import PurePath

from autoft.metrics.trace import Write
from autoft.storage import kinds

OF_A_MODEL = re.compile(
    r"model|weight|checkpoint|ckpt|net|param|best|last|final|epoch|step|iter|fold"
)
_NO_MODEL = re.compile(
    r"\.(log|csv|tsv|jsonl|ya?ml|md|png|jpe?g|svg|pdf|html|lock|py|wandb|db|arrow|parquet)$|tfevents"
    r"|^(optim|optimizer|sched|scheduler|scaler|rng_state|random_states|training_args)(?![a-z])"
)
_RESULTS = re.compile(
    r"pred|prob|logit|loss|idx|index|split|tokenizer|histor|metric|result|score|oof|cache|embedding"
    r"|feature|label|vocab"
)
_ONLY_MODELS = {".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".keras"}
_NONE = 4


def models_among(writes: list[Write]) -> list[Write]:
    """The files about which there is the least doubt, and the others of their type."""
    doubts = {write: _doubt(write) for write in writes}
    least = min(doubts.values(), default=_NONE)
    types = {os.path.splitext(w.path)[1] for w in writes if doubts[w] == least} & _ONLY_MODELS
    return [
        write
        for write, doubt in doubts.items()
        if doubt < _NONE
        and (doubt == least or (least and os.path.splitext(write.path)[1] in types))
    ]


def short_name(path: str) -> str:
    """A file's name with its folder's."""
    return "/".join(path.lower().split(os.sep)[-2:])


def says_best(path: str) -> bool:
    return "best" in short_name(path)


def _doubt(write: Write) -> int:
    name = os.path.basename(write.path).lower()
    if write.states:
        return 0
    says_model = re.search("model|checkpoint|ckpt|weight|epoch|best", name)
    if (_RESULTS.search(name) and not says_model) or _NO_MODEL.search(name):
        return _NONE
    if write.by_library:
        return 0 if OF_A_MODEL.search(name) else 1
    has_suffix = kinds.is_weights(PurePath(name))
    if not has_suffix and ("config" in name or "args" in name):
        return _NONE
    return 3 - has_suffix - bool(OF_A_MODEL.search(short_name(write.path)))
