"""Hides credentials in all output that users may share."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from autoft.core.record import Record
from autoft.core.space import Params, Value

MASK = "***"
LONG = 8  # a value this long is not also an ordinary word of a log line

# A name is judged by its last word, and a token or a key also by the words before it.
_SECRET = re.compile(
    r"(secret|passw(or)?d|passphrase|credentials?|authorization|(^|_)(auth|pat)"
    r"|(api|access|auth|secret|private|license|account|wandb|openai|hf|hub)_?key(_id)?)$"
)
_OF_A_MODEL = re.compile(
    r"(^|_)(pad|padding|[bes]os|unk|cls|sep|mask|special|start|end|stop|class|image|placeholder"
    r"|initializer|max|min|num|n|per|first|last|next|new)_?token$"
)
_SETTING = re.compile(r"(?i)true|false|yes|no|on|off|none|null|\d{0,3}")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{20,}")
_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]+)["']?(?=[ ]?[=:][ ]?["']?([^\s"',;&)}]{8,}))""")
_BY_SHAPE = re.compile(
    r"\b(hf_|gh[pos]_|sk-)(?=[\w-]*[A-Z\d])[\w-]{30,}|(?<=Bearer )[\w.~+/=-]{8,}"
    r"|(?<=://)[^\s/@]*:[^\s/@]+(?=@)"
)


def _is_secret(name: str, value: str) -> bool:
    words = re.findall(r"[a-z\d]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    name = "_".join(words)
    if _SETTING.fullmatch(value):
        return False
    if name == "key":  # short ones name a column
        return len(value) >= LONG
    if name.endswith("token"):
        return not _OF_A_MODEL.search(name) and not re.fullmatch(r"[\d.]{1,5}", value)
    return bool(_SECRET.search(name) or (name.endswith("key") and _RANDOM.fullmatch(value)))


def _given(argv: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The names and values in `--name value`, `--name=value` and `name=value`."""
    for word, following in zip(argv, [*argv[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if equals:
            yield name, value
        elif word.startswith("-") and not following.startswith("--"):
            yield word, following


class Masker:
    """Hides the secret ones among some named values, and whatever else looks like a credential."""

    def __init__(self, named: Iterable[tuple[str, str]]) -> None:
        # A script that fails to log in may well print what it found in its environment.
        inherited = [pair for pair in os.environ.items() if len(pair[1]) >= LONG]
        secrets = {value for name, value in [*named, *inherited] if _is_secret(name, value)}
        self._patterns = [
            re.compile(re.escape(s) if len(s) >= LONG else rf"(?<!\w){re.escape(s)}(?!\w)")
            for s in sorted(secrets, key=len, reverse=True)
        ]

    def __call__(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub(MASK, text)
        for name, value in _ASSIGNMENT.findall(text):
            if _is_secret(name, value):
                text = text.replace(value, MASK)
        return _BY_SHAPE.sub(MASK, text)


def mask(argv: list[str]) -> list[str]:
    """A command line with its credentials hidden."""
    return list(map(Masker(_given(argv)), argv))


@lru_cache(maxsize=1)
def masker(record: Record) -> Masker:
    """Hides the credentials that the user gave to a search."""
    request = record.opened.request
    words = [*record.recipe.program, *map(str, request.get("args", []))]
    fixed = [(name, str(value)) for name, value in request.get("fixed", {}).items()]
    tuned = [
        (param.name, value)
        for param in record.space.params
        for value in param.values
        # A choice among plain words is a result to show, whatever its name.
        if isinstance(value, str) and (len(param.values) == 1 or _RANDOM.fullmatch(value))
    ]
    given = [*_given(words), *fixed, *tuned]
    nested = "\n".join([record.recipe.config_text, *(value for _, value in given)])
    return Masker([*given, *_ASSIGNMENT.findall(nested)])


def masked_params(record: Record, params: Params) -> Params:
    def masked(value: Value) -> Value:
        if isinstance(value, list):
            return [masked(item) for item in value]
        return masker(record)(value) if isinstance(value, str) else value

    return {name: masked(value) for name, value in params.items()}
