"""Finding the metric's value in one line."""

import math
import re
import string
from itertools import islice
from typing import NamedTuple

from autoft.core.direction import SELECTOR, has_direction
from autoft.core.errors import InputError
from autoft.core.vocabulary import (
    RECAP,
    SET,
    TEST,
    TRAINING,
    UNLABELLED,
    VALIDATION,
    last_set_in,
    set_of_name,
    without_set,
)
from autoft.frameworks import FRAMEWORKS

NUMBER = r"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|(?:nan|inf(?:inity)?)\b)"
_VALUE = (
    # tensor(0.9), np.float32(0.9), [0.9], (90%)
    r"(?:[a-z][\w.]{0,20}\(\[?|\[(?=[^,\] ]{1,30}\])|(?<=[:=] )\((?=[\d.]{1,20}%\)))?"
    r"(?:[\d.]{1,20}%? ?(?:-+>|\u2192) ?(?=\d))?"  # the old value in "0.5 -> 0.9"
    rf"(?P<value>(?>\d++(?: ?/ ?| of )\d++(?!\.\d)|[1-9]\d{{0,2}}(?:,\d{{3}})++(?!\d)(?:\.\d++)?"
    rf"|{NUMBER}))(?!: ?\d|%\|)"
    rf"(?: ?\( *+(?![-+])(?P<mean>{NUMBER})\))?"
)
# Chinese and Japanese put no space before a name, nor before a number.
_LINK = (
    r"""(?: ?\(%\))?["']?(?:[ \t]*+(?:[=-]>|[:=|\u2502\uff1a]|is:? |- )[ \t]*+|[ \t]++"""
    r"""|(?<=[\u3040-\u9fff]))["']?"""
)
_START = r"(?:(?<![\w/@])(?<!\w[-.])|(?<=[\u3040-\u9fff])(?=[a-z]))"
_SUFFIXES = "|".join(suffix for framework in FRAMEWORKS for suffix in framework.metric_suffixes)
# What may follow a name: a framework's suffix, or "on the test set:".
_AFTER = (
    rf"(?P<after>{_SUFFIXES}"
    r"| o[fn] [a-z\d ]{0,40}?\b(?:val|validation|dev|test|train|training)\b"
    r"[a-z ]{0,20}(?=[:=])| of [a-z ]{1,30}?(?= is\b))?"
)
_GAPS = "_/. -"
# Bytes folded by this table hold a metric's `keyword` wherever they might hold the metric.
FOLD = bytes.maketrans(
    (string.ascii_uppercase + _GAPS).encode(), (string.ascii_lowercase + " " * len(_GAPS)).encode()
)

_WORD = re.compile(r"[^\W\d_]+")
_UNIT = re.compile(r"(?<=\d)(?:e[-+]?\d+|[a-z]{1,3}(?:/[a-z]+)?)\b|\S*/\S*/\S*")  # or a path
# Words that come and go among the lines of one series.
_NOISE = re.compile(
    r"nan|inf|none|null|true|false|new|best|improved|s|it|info|warning|rank|tensor|np|float|device"
    r"|cuda|[ap]m|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun"
)
_SHAPE_WORDS = 10
_MOST_IN_A_LINE = 8
_RECAP = re.compile(r"\b(?:(best|saving|saved)\b|(?:epoch|step|iter)\W{0,4}\d)", re.I)
_MID_EPOCH = re.compile(
    r"\d/ *+\d++ batches|batch:? *+\[?\d++/\d"
    r"|epoch\W{0,3}[\d/]++\][ ,]*+(?:step )?\[ *+\d++/\d",  # Epoch: [3][10/50]
    re.I,
)
_COUNTER = re.compile(r" ++\[ *+\d++/ *+\d++\]")  # loss: 2.3 [64/600]
_ONE_PART = re.compile(r"\b(?:class|label|category|task) \d+\W{0,3}$", re.I)
_SPLIT_AFTER = re.compile(r"%? ?(?:[(\[]|on (?:the )?)(\w+)(?:[)\]]| set\b|$)")  # 0.9 (val)
_SPLIT_KEY = re.compile(r"""\b(?:split|phase|mode|stage)["']?[:=] ?["']?(\w+)""")
# In "train/val acc: 0.9/0.8" and "loss, acc: 0.3, 0.8", the first number may be another name's.
_NAMES_THEN_VALUES = re.compile(
    r"[a-z] ?/ ?[a-z]+ [^\d\0]*\0[\d.]+%? ?/ ?\d|[a-z], ?[^\d\0,]*\0[\d.]+,? \d", re.I
)
_ANOTHER_VALUE = re.compile(r"%? ?/ ?\d*\.\d")
_WORD_BEFORE = re.compile(r"(?<![\w-])([a-z][\w-]*) +$", re.I)
_RECORDS = re.compile(r"best|max|min|highest|lowest|prev|previous")
_VARIANTS = re.compile(r"avg|average|mean|overall|total|ema|swa|averaged")
_FILLERS = re.compile(r"final|last|current|done|finished|info|with|and|the|nan|inf")
_FILLER_NAMES = re.compile(r"of|in|to|for|at|on|from|with|is|after|by|and|than|took|info", re.I)
# One name for the values of several sets, as in "accuracy train: 0.9 test: 0.8".
_OF_A_SET = re.compile(
    rf"(train|training|val|valid|validation|dev|test)[:= ]{{1,3}}({NUMBER}%?)[ ,;|]{{0,3}}", re.I
)
_FOR_SETS = re.compile(
    rf"{_START}([a-z][\w@-]{{0,30}}+):? [(\[]?((?:{_OF_A_SET.pattern}){{2,3}})", re.I
)
_WITH_FILLER = re.compile(
    rf"{_START}([a-z][\w@-]{{0,30}}+) (?:score\b|at (?:step|epoch|iter\w*) \d+(?=:))", re.I
)
_WHOLE_NUMBER = re.compile(r"\s+[\d,]+(?:(?: ?/ ?| of )\d+)?\.?")
_ANY_NAME = re.compile(
    rf"{_START}(?P<name>(?:[a-z]{{3,12}} )?[^\W\d][\w/@.-]{{0,60}}+){_LINK}{_VALUE}", re.I
)


class Rank(NamedTuple):
    """How far what stands in the line is from the name that was asked for. Lowest wins."""

    split: int = VALIDATION
    qualified: int = 0  # 1: "val accuracy" or "mean accuracy" for "accuracy"; 2: "top5 accuracy"
    respelt: int = 0  # 1: "Val Acc" for "val_acc"; 2: "val loss 0.3 acc" for "val acc"


class Mention(NamedTuple):
    rank: Rank
    score: float
    tolerance: float  # how far the true value may be from the digits shown
    mean: float | None = None  # the running mean in "0.91 (0.88)"
    shape: str = ""  # the line's words up to the value


class Metric:
    """A name, or a regular expression whose first group is the score."""

    def __init__(self, text: str) -> None:
        self.expression = _expression(text)
        name, _, shape = (text, "", "") if self.expression else text.partition(SELECTOR)
        self.text, self.shape = name.strip(), shape.strip()
        words = [word for word in re.split(f"[{_GAPS}]", self.text) if word] or [self.text]
        self._split = last_set_in(" ".join(words))
        spaced = re.split(f"[{_GAPS}]", self.text.strip(_GAPS) or self.text)  # as in "Avg. PSNR"
        self._whole = _pattern(spaced)
        self._rest = None
        self.keyword = " ".join(spaced).encode().translate(FOLD)
        if len(words) > 1 and SET.fullmatch(words[0]) and self.text[len(words[0])] != "_":
            self._rest = _pattern(words[1:])
            self.keyword = words[0].lower().encode()

    def may_be_in(self, line: str) -> bool:
        return self.keyword in line.encode(errors="replace").translate(FOLD)

    def find(self, line: str) -> list[Mention]:
        """Each value of the metric in the line, the closest to its name first."""
        if self.expression:
            found = self.expression.search(line)
            value = found and re.match(_VALUE, (found[1] or "").strip(), re.I)
            shape = shape_of(line[: found.start(1)]) if found else ""
            return [_mention(Rank(), value, shape or "the pattern")] if value else []
        if (mentions := self._find_name(line)) or not self.may_be_in(line):
            return mentions
        return self._find_name(_spelt_out(line))

    def _find_name(self, line: str) -> list[Mention]:
        seen: dict[int, Mention] = {}  # by the value's place, since both patterns may find it
        for pattern in filter(None, (self._rest, self._whole)):
            for found in islice(pattern.finditer(line), _MOST_IN_A_LINE):
                before = line[max(0, found.start() - 200) : found.start()]
                if rank := self._rank(before, found):
                    shape = shape_of(before + line[found.start() : found.start("value")])
                    seen[found.start("value")] = _mention(rank, found, shape)
        return sorted(seen.values(), key=lambda mention: mention.rank)

    def rank_of(self, name: str, folder: str = "") -> Rank | None:
        """The rank of a column or a key; its folder may be called `train` or `validation`."""
        found = [] if self.expression else self.find(f"{folder}: {name.strip()}=0")
        return found[0].rank if found else None

    def validation_twin(self, names: list[str]) -> str | None:
        """Among these names, one such as `val_loss` or `loss_val` for the metric `loss`."""
        twins = (name.split()[-1] for name in names)
        twins = (name for name in twins if without_set(name) == without_set(self.text))
        return next((name for name in twins if set_of_name(name) in (VALIDATION, TEST)), None)

    def _rank(self, before: str, found: re.Match[str]) -> Rank | None:
        after = found["after"] or ""
        rest = found.string[found.end() :]
        if _NAMES_THEN_VALUES.search(f"{before[-30:]}{found['name']}\0{found['value']}{rest[:12]}"):
            return None
        if self._split is None and _ANOTHER_VALUE.match(rest):
            return None
        named_after = _SPLIT_AFTER.match(rest) or _SPLIT_KEY.search(rest[:200])
        label = named_after[1] if named_after and last_set_in(named_after[1]) is not None else ""
        split = last_set_in(f"{before}{after} {label}")
        word = match[1].lower() if (match := _WORD_BEFORE.search(before[-40:])) else ""
        respelt, qualified = int(found["name"] + after != self.text), 0
        if found.re is self._rest:
            if split != self._split or self.keyword.decode() not in before.lower():
                return None
            respelt = 2
        if self._split is not None:
            split = VALIDATION  # the user has said which set is meant
        elif SET.fullmatch(word):
            if split == TRAINING:
                return None
            qualified = 1
        else:
            if _ONE_PART.search(before[-30:]):
                qualified = 2
            elif word and not _FILLERS.fullmatch(word):
                qualified = 1 if _VARIANTS.fullmatch(word) else 2
            counts = _MID_EPOCH.search(before) or _COUNTER.match(found.string, found.end())
            if split is None and counts:
                split = TRAINING
        if self._split is not None and _VARIANTS.fullmatch(word):
            qualified = 1
        recap = _RECAP.search(before)
        if _RECORDS.fullmatch(word) or (recap and recap[1]):
            split = RECAP
        return Rank(UNLABELLED if split is None else split, qualified, respelt)


def check_metric(metric: str) -> None:
    if not metric.strip():
        raise InputError("the metric's name is empty")
    _expression(metric)


def shape_of(text: str) -> str:
    """The words of a line that stay the same from one validation to the next."""
    words = _WORD.findall(_UNIT.sub(" ", text.lower()))
    return " ".join([word for word in words if not _NOISE.fullmatch(word)][-_SHAPE_WORDS:])


def pairs_in(line: str, may_be_prose: bool = False) -> dict[str, float]:
    """Each name in a line with its number. A name takes on the set that the line has named.

    In prose, as in "loading shard 24", a word before a whole number is no name.
    """
    pairs = {}
    line = _spelt_out(line[:2000])
    for found in islice(_ANY_NAME.finditer(line), 100):
        word, _, name = found["name"].rpartition(" ")
        counts = _WHOLE_NUMBER.fullmatch(line, found.end("name"), found.end("value"))
        if may_be_prose and counts and not has_direction(name):
            continue
        splits = list(SET.finditer(line, 0, found.start("name") + len(word)))
        if _RECORDS.fullmatch(word.lower()) or _VARIANTS.fullmatch(word.lower()):
            name = f"{word} {name}"
        if splits and not SET.match(re.sub(f"[{_GAPS}]", " ", name)):
            name = f"{splits[-1][0]} {name}"
        if len(name) > 1 and not _FILLER_NAMES.fullmatch(name.split()[-1]):
            pairs[name] = _mention(Rank(), found, "").score
    return pairs


def metric_names(text: str) -> list[str]:
    """Whatever stands before a number, to tell a user who asked for something else."""
    return [found["name"] for found in _ANY_NAME.finditer(text)]


def _spelt_out(line: str) -> str:
    """With each value next to its name: in "loss: train 0.3, val 0.4" and "Dice score: 0.8"."""

    def spelt(found: re.Match[str]) -> str:
        if not has_direction(found[1]):
            return found[0]
        pairs = _OF_A_SET.findall(found[2])
        return "".join(f"{label} {found[1]}: {value} " for label, value in pairs)

    line = _WITH_FILLER.sub(lambda found: found[1] if has_direction(found[1]) else found[0], line)
    return _FOR_SETS.sub(spelt, line)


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


def _mention(rank: Rank, found: re.Match[str], shape: str) -> Mention:
    text = found["value"].replace(",", "").replace(" of ", "/")
    if "/" in text:
        part, whole = map(float, text.split("/"))
        return Mention(rank, part / whole if whole else math.nan, 0.0, None, shape)
    digits, _, exponent = text.lower().partition("e")
    unit = float(f"1e{exponent or 0}") * 0.1 ** len(digits.partition(".")[2])
    mean = float(found["mean"]) if found["mean"] else None
    return Mention(rank, float(text), unit * 0.5001, mean, shape)
