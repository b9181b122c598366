"""What a file's name says about it. Paths are relative to the folder that a trial wrote in."""

import re
from pathlib import PurePath

TORCH_WEIGHTS = (".pt", ".pth", ".pth.tar", ".ckpt", ".bin", ".safetensors")
_OTHER_WEIGHTS = re.compile(
    r"\.(h5|keras|hdf5|pkl|pickle|joblib|tar|npz|pdparams|onnx|gguf|pb|msgpack|model|ubj|cbm|nemo"
    r"|tflite|data-\d+-of-\d+)$"
)
_TRAINING_STATE = re.compile(
    r"(optimizer|scheduler|rng_state|random_states)(_\d+)?\.(pth?|bin|pkl)|scaler\.pt"
)
_LOG = re.compile(
    r"\.(log|out|err|png|jpe?g|svg|pdf|html|wandb)$|^events\.out\."
    r"|(?<![a-z])(log|logs|metrics?|results?|history|scores|progress)(?![a-z])[^/]*\.(csv|tsv|jsonl?|txt)$"
)
_NO_MODEL_ALONE = re.compile(
    r"\.(ya?ml|cache)$|(log|metric|result|score|summary|stats)[^/]*\.(csv|json|txt)$"
)
_CREDENTIALS = re.compile(
    r"^\.env($|\.)|\.(env|pem|key|p12|pfx)$|^id_(rsa|dsa|ecdsa|ed25519)|^\.?netrc$|^kaggle\.json$"
    r"|(^|[\W_])(secrets?|credentials?|api_?keys?|service[-_]?account)(\.(json|ya?ml|toml|txt))?$"
)
_LOG_FOLDERS = {".git", ".hydra", "wandb", "mlruns"}


def is_weights(path: PurePath) -> bool:
    if path.name == "training_args.bin" or is_training_state(path):
        return False
    name = path.name.lower()
    return name.endswith(TORCH_WEIGHTS) or bool(_OTHER_WEIGHTS.search(name))


def is_training_state(path: PurePath) -> bool:
    """Needed only to go on training."""
    return bool(_TRAINING_STATE.fullmatch(path.name))


def is_log(path: PurePath) -> bool:
    if is_weights(path):
        return False
    return bool(_LOG.search(path.name.lower())) or not _LOG_FOLDERS.isdisjoint(path.parts)


def is_credentials(path: PurePath) -> bool:
    return bool(_CREDENTIALS.search(path.name.lower()))


def may_be_a_model(path: PurePath) -> bool:
    """Settings and statistics stay with a model, but by themselves they are none."""
    return not (is_log(path) or is_credentials(path) or _NO_MODEL_ALONE.search(path.name.lower()))
