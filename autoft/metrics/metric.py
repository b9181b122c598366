"""Finding the metric's value in one line."""

import math
import re
import string
from typing import NamedTuple

from autoft.core.errors import InputError

NUMBER = r"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|(?:nan|inf(?:inity)?)\b)"
_VALUE = (
    # tensor(0.9), np.float32(0.9), [0.9], (90%)
    r"(?:[a-z][\w.]{0,20}\(\[?|\[(?=[^,\] ]{1,30}\])|(?<=[:=] )\((?=[\d.]{1,20}%\)))?"
    rf"(?P<value>(?>\d++ ?/ ?\d++(?!\.\d)|\d{{1,3}}(?:,\d{{3}})++\.\d++|{NUMBER}))(?!:\d|%\|)"
    rf"(?: ?\( *+(?P<mean>{NUMBER})\))?"
)
_LINK = r"""(?: ?\(%\))?["']?(?:[ \t]*+(?:[=-]>|[:=|\u2502\uff1a]|is:? |- )[ \t]*+|[ \t]++)["']?"""
_START = r"(?<![\w/@])(?<!\w[-.])"
# What may follow a name: Lightning's suffix for an epoch's mean, or "on the test set:".
_AFTER = (
    r"(?P<after>_epoch| o[fn] [a-z\d ]{0,40}?\b(?:val|validation|dev|test|train|training)\b"
    r"[a-z ]{0,20}(?=[:=]))?"
)
_GAPS = "_/. -"
# Bytes folded by this table hold a metric's `needle` wherever they might hold the metric.
FOLD = bytes.maketrans(
    (string.ascii_uppercase + _GAPS).encode(), (string.ascii_lowercase + " " * len(_GAPS)).encode()
)

VALIDATION, TEST, TRAINING, RECAP = range(4)
_SPLIT = re.compile(
    r"(?<![\w/])(?:(val|valid|validation|validating|eval|evaluation|evaluating|dev)"
    r"|(test|testing)|(train|training))(?![\w/])",
    re.I,
)
_RECAP = re.compile(r"\b(?:(best|saving|saved)\b|(?:epoch|step|iter)\W{0,4}\d)", re.I)
_MID_EPOCH = re.compile(
    r"\d/ *+\d++ batches|batch:? *+\[?\d++/\d"
    r"|epoch\W{0,3}[\d/]++\][ ,]*+(?:step )?\[ *+\d++/\d",  # Epoch: [3][10/50]
    re.I,
)
_COUNTER = re.compile(r" ++\[ *+\d++/ *+\d++\]")  # loss: 2.3 [64/600]
_WORD_BEFORE = re.compile(r"(?<![\w-])([a-z][\w-]*) +$", re.I)
_RECORDS = re.compile(r"best|max|min|highest|lowest|prev|previous|ema")
_FILLERS = re.compile(r"final|last|current|done|finished|info|with|and|the|nan|inf")
_ANY_NAME = re.compile(
    rf"{_START}(?P<name>(?:[a-z]{{3,12}} )?[^\W\d][\w/@.-]{{0,60}}+){_LINK}{_VALUE}", re.I
)


class Rank(NamedTuple):
    """How far what stands in the line is from the name that was asked for. Lowest wins."""

    split: int = VALIDATION  # also where the line names none
    qualified: int = 0  # 1: "val accuracy" for "accuracy"; 2: "mean accuracy"
    respelt: int = 0  # 1: "Val Acc" for "val_acc"; 2: "val loss 0.3 acc" for "val acc"


class Sighting(NamedTuple):
    rank: Rank
    score: float
    slack: float  # how far the true value may be from the digits shown
    mean: float | None = None  # the running mean in "0.91 (0.88)"


class Metric:
    """A name, or a regular expression whose first group is the score."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        self.expression = _expression(text)
        words = [word for word in re.split(f"[{_GAPS}]", self.text) if word] or [self.text]
        self._split = _last_split(" ".join(words))
        spaced = re.split(f"[{_GAPS}]", self.text.strip(_GAPS) or self.text)  # as in "Avg. PSNR"
        self._whole = _pattern(spaced)
        self._rest = None
        self.needle = " ".join(spaced).encode().translate(FOLD)
        if len(words) > 1 and _SPLIT.fullmatch(words[0]) and self.text[len(words[0])] != "_":
            self._rest = _pattern(words[1:])
            self.needle = words[0].lower().encode()

    def find(self, line: str) -> Sighting | None:
        if self.expression:
            found = self.expression.search(line)
            value = found and re.match(_VALUE, (found[1] or "").strip(), re.I)
            return _sighting(Rank(), value) if value else None
        seen = [
            _sighting(rank, found)
            for pattern in (self._whole, self._rest)
            if pattern
            for found in pattern.finditer(line)
            if (rank := self._rank(line[max(0, found.start() - 200) : found.start()], found))
        ]
        return min(seen, key=lambda sighting: sighting.rank, default=None)

    def rank_of(self, name: str, folder: str = "") -> Rank | None:
        """The rank of a column or a key; its folder may be called `train` or `validation`."""
        found = None if self.expression else self.find(f"{folder}: {name.strip()}=0")
        return found.rank if found else None

    def _rank(self, before: str, found: re.Match[str]) -> Rank | None:
        after = found["after"] or ""
        split = _last_split(before + after)
        word = match[1].lower() if (match := _WORD_BEFORE.search(before[-40:])) else ""
        respelt, qualified = int(found["name"] + after != self.text), 0
        if found.re is self._rest:
            if split != self._split or self.needle.decode() not in before.lower():
                return None
            respelt = 2
        if self._split is not None:
            split = None
        elif _SPLIT.fullmatch(word):
            if split == TRAINING:
                return None
            qualified = 1
        else:
            qualified = 2 * bool(word and not _FILLERS.fullmatch(word))
            counts = _MID_EPOCH.search(before) or _COUNTER.match(found.string, found.end())
            if split is None and counts:
                split = TRAINING
        recap = _RECAP.search(before)
        if _RECORDS.fullmatch(word) or (recap and recap[1]):
            split = RECAP
        return Rank(split or VALIDATION, qualified, respelt)


def check_metric(metric: str) -> None:
    if not metric.strip():
        raise InputError("the metric's name is empty")
    _expression(metric)


def names_in(text: str) -> list[str]:
    """Whatever stands before a number, to tell a user who asked for something else."""
    return [found["name"] for found in _ANY_NAME.finditer(text)]


def _expression(text: str) -> re.Pattern[str] | None:
    if not re.search(r"\\|\([^)]*(?:\[|\.[*+])", text):
        return None
    try:
        pattern = re.compile(text, re.M)
    except re.error as error:
        raise InputError(f"the metric '{text}' is not a regular expression: {error}") from None
    if not pattern.groups:
        raise InputError(f"the metric '{text}' needs parentheses around the score")
    return pattern


def _pattern(words: list[str]) -> re.Pattern[str]:
    name = f"[{_GAPS}]".join(map(re.escape, words)).rstrip(":=")
    return re.compile(f"{_START}(?P<name>{name}){_AFTER}{_LINK}{_VALUE}", re.I)


def _last_split(text: str) -> int | None:
    splits = [(found.lastindex or 1) - 1 for found in _SPLIT.finditer(text)]
    return splits[-1] if splits else None


def _sighting(rank: Rank, found: re.Match[str]) -> Sighting:
    text = found["value"].replace(",", "")
    if "/" in text:
        part, whole = map(float, text.split("/"))
        return Sighting(rank, part / whole if whole else math.nan, 0.0)
    digits, _, exponent = text.lower().partition("e")
    unit = float(f"1e{exponent or 0}") * 0.1 ** len(digits.partition(".")[2])
    return Sighting(
        rank, float(text), unit * 0.5001, float(found["mean"]) if found["mean"] else None
    )
