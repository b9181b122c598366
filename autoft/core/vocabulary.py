"""Which set of data a name or a line speaks of. The reader and `init` both ask here."""

import re

# RECAP is a look back, as in "best val_acc so far". A lower number is the likelier score.
VALIDATION, UNLABELLED, TEST, TRAINING, RECAP = range(5)
SET_NAMES = {VALIDATION: "validation", TEST: "test", TRAINING: "train"}
SET = re.compile(
    r"(?<![a-z\d_/])(?:(val|vali|valid|validation|validating|eval|evaluation|evaluating|dev"
    r"|hold-?out|held-?out|\u9a8c\u8bc1|\u9a57\u8b49|\u691c\u8a3c|\u5f00\u53d1\u96c6)"
    r"|(test|testing|\u6d4b\u8bd5|\u6e2c\u8a66|\u30c6\u30b9\u30c8)"
    r"|(train|training|trn|\u8bad\u7ec3|\u8a13\u7df4))"
    r"(?:_?(?:set|data|split|loader)|_\d)?(?![a-z\d_/])",
    re.I,
)
_SETS = (VALIDATION, TEST, TRAINING)  # of the three groups


def last_set_in(text: str) -> int | None:
    text = re.sub(r"(?i)\b(train|test)(ing)? eval\w*", r"\1", text)
    sets = [_SETS[(found.lastindex or 1) - 1] for found in SET.finditer(text)]
    return sets[-1] if sets else None


def only_set_in(text: str) -> int | None:
    """In "Evaluating on the test set", that is the test set."""
    found = list(SET.finditer(text))
    words = [word for word in found if not word[0].lower().startswith("eval")] or found
    sets = {_SETS[(word.lastindex or 1) - 1] for word in words}
    return sets.pop() if len(sets) == 1 else None


def set_of_name(name: str) -> int | None:
    """For a metric's name in any spelling, such as acc_val, Val. Acc or trainLoss."""
    return only_set_in(" ".join(words_of(name)))


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower())
