"""What a name means: the role of a parameter, and the set of data that a metric is of."""

import re
from dataclasses import dataclass

from autoft.core.direction import has_direction
from autoft.core.flag import normal_name


@dataclass(frozen=True)
class Role:
    common: str = ""  # its names, likeliest first. `init` looks for these
    rare: str = ""  # more names
    ending: str = ""  # a pattern for the last words of any name of this kind, such as head_lr

    @property
    def names(self) -> list[str]:
        return f"{self.common} {self.rare}".split()


# Those that are settings of an optimizer have torch's names, under which the runtime reports them.
ROLES = {
    "lr": Role(
        "learning_rate lr base_lr init_lr max_lr lr0 blr lr_base learn_rate lrate",
        "learningrate initial_lr peak_lr",
        ending=r"(?<!min_)(?<!end_)(?<!final_)(?<!warmup_)(lr0?|learning_?rate)"
        r"(_(init|max|base|head|backbone|encoder|decoder))?",
    ),
    "weight_decay": Role("weight_decay wd", "weightdecay", ending="weight_?decay|wd"),
    "momentum": Role("momentum"),
    "penalty": Role("l2", ending="l1|l2"),  # often a term of the loss, and not the optimizer's
    "epsilon": Role(ending="eps|epsilon"),
    "dropout": Role(
        "dropout dropout_rate drop_rate drop lora_dropout",
        ending="(dropout|drop_?path)(_(p|prob|rate|factor))?",
    ),
    "smoothing": Role(ending="smoothing(_(p|prob|rate|factor))?"),
    "epochs": Role(
        "epochs num_train_epochs max_epochs num_epochs n_epochs",
        "nb_epochs num_epoch max_epoch n_epoch epoch",
        ending="(?<!warmup_)(?<!freeze_)(?<!decay_)n?epochs?",
    ),
    "steps": Role(ending="(max|train|total)_(steps|iters)"),
    "rank": Role("lora_r lora_rank", ending="r|rank"),
    "model_size": Role(ending="units|(num|n)_(hidden_)?layers|hidden(_size|_dim)?|width"),
    "batch_size": Role(
        "per_device_train_batch_size train_batch_size batch_size global_batch_size batchsize "
        "batch bs"
    ),
    "warmup": Role("warmup_ratio warmup_proportion"),
    "seed": Role("seed seed_everything random_seed manual_seed manualseed rng_seed"),
}

_TIME = re.compile(
    r"latenc|throughput|speed|duration|elapsed|second|(/|per.)s(?![a-z])|(?<![a-z])"
    r"((run|wall)?time|timing|wall|clock|[mun]?secs?|[mun]s|millis|minutes|mins|hours?|[fiqrstw]ps"
    r"|rtfx?|ttft|tpot|p(50|90|95|99)|t?flops|mfu)(?![a-z])|_s$"
)
_NO_TIME = {"score", "memory", "size", "params", "parameters"}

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


def role_of(name: str, by_ending: bool = False) -> str | None:
    """A key of ROLES. An ending tells only the kind: head_lr is a rate, but not the main one."""
    if not by_ending:
        leaf = normal_name(name).partition("@")[0].rpartition(".")[2]
        return next((key for key, role in ROLES.items() if leaf in role.names), None)
    words = re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    for key, role in ROLES.items():
        if role.ending and re.search(rf"(^|_)(?:{role.ending})$", words):
            return key
    return None


def names_a_time(name: str) -> bool:
    """Or a speed: anything that a neighbour on the card would change."""
    return bool(_TIME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def may_be_a_time(metric: str) -> bool:
    """Unless its name says that it measures a quality or a size."""
    is_known = has_direction(metric) or not _NO_TIME.isdisjoint(words_of(metric))
    return names_a_time(metric) or not is_known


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


def without_set(name: str) -> list[str]:
    """The same for val_acc, Test Accuracy and acc."""
    return [word.replace("accuracy", "acc") for word in words_of(name) if not SET.fullmatch(word)]


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower()
    spaced = re.sub(r"^v[_/.-]?(?=loss|acc|err)", "val ", spaced)
    spaced = re.sub(r"^(val|valid|validation|eval|dev|test|train)(?=loss|acc|err)", r"\1 ", spaced)
    return re.findall(r"[^\W_]+", spaced)
