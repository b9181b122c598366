"""`--repeat fold=0,1,2`: the values with which each trial trains, one training for each."""

import itertools
import json
import re
from collections.abc import Sequence
from urllib.parse import quote

from autoft.core.errors import InputError
from autoft.core.space import Params, Value

MOST = 100  # trainings in a trial


def parse(text: str) -> tuple[str, list[Value]]:
    name, _, listing = (part.strip() for part in text.partition("="))
    words = [word.strip() for word in listing.split(",")]
    if not re.fullmatch(r"-{0,2}[\w.@:+/][\w.@:+/-]*", name) or len(words) < 2 or not all(words):
        raise InputError(f"must look like fold=0,1,2, with two values or more, not {text!r}")
    if len({word.lower() for word in words}) < len(words):
        raise InputError(f"has a value twice: {text!r}")
    return name.lstrip("-"), list(map(_value, words))


def combinations(texts: Sequence[str]) -> list[Params]:
    """Every pair, the first name changing fastest. With no repeat: one training, with no values."""
    lists = dict(map(parse, texts))
    if len(lists) < len(texts):
        raise InputError("names one value twice")
    rows = list(itertools.islice(itertools.product(*reversed(lists.values())), MOST + 1))
    if len(rows) > MOST:
        raise InputError(f"may give a trial {MOST} trainings at most")
    return [dict(zip(lists, reversed(row), strict=True)) for row in rows]


def label(values: Params) -> str:
    """Also the name of that training's folder."""
    return ",".join(f"{quote(name, '@')}={quote(str(x), '')}" for name, x in values.items())


def _value(word: str) -> Value:
    """A name such as 01 stays as it was typed."""
    is_number = re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,2})?", word)
    return json.loads(word) if is_number else word
