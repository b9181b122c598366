"""What a file's name says about it. Paths are relative to the folder that a trial wrote in."""

import re
from pathlib import PurePath

_WEIGHTS = re.compile(
    r"\.(pth?|ckpt|bin|safetensors|keras|h5|hdf5|pkl|pickle|joblib|tar|npz|pdparams|onnx|gguf|pb"
    r"|msgpack|model|ubj|cbm|nemo|tflite|data-\d+-of-\d+)$"
)
_TRAINING_STATE = re.compile(
    r"(optimizer|scheduler|scaler|rng_state|random_states)(_\d+)?\.(pth?|bin|pkl)"
)
_LOG = re.compile(
    r"\.(log|out|err|png|jpe?g|svg|pdf|html|wandb|cache)$|^events\.out\.|^(config|hparams)\.yaml$"
    r"|(log|metric|result|histor|score|summary|stats|progress)[^/]*\.(csv|tsv|jsonl?|txt)$"
)
_LOG_FOLDERS = {".git", ".hydra", "wandb", "mlruns"}


def is_weights(path: PurePath) -> bool:
    if path.name == "training_args.bin" or is_training_state(path):
        return False
    return bool(_WEIGHTS.search(path.name.lower()))


def is_training_state(path: PurePath) -> bool:
    """Needed only to go on training."""
    return bool(_TRAINING_STATE.fullmatch(path.name))


def is_log(path: PurePath) -> bool:
    if is_weights(path):
        return False
    return bool(_LOG.search(path.name.lower())) or not _LOG_FOLDERS.isdisjoint(path.parts)
