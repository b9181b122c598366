"""The options as keywords, for editors and type checkers. A test holds them to the table."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

PathLike = str | os.PathLike[str]
Mode = Literal["max", "min"]


class SearchKeywords(TypedDict, total=False):
    """Those that decide which trials run."""

    metric: str | Sequence[str]
    mode: Mode | Sequence[Mode]
    budget: str | float
    n_trials: int
    constraint: str | Sequence[str]
    tuning_strategy: Literal["gp", "pshe2", "hazero", "random", "grid"]
    evaluator: Literal["earlystop", "fulltrail", "populationbased"]
    popsize: int
    round: int
    warm_start: PathLike | Sequence[PathLike]
    seed: int
    workers: int


class RunKeywords(SearchKeywords, total=False):
    """With those that say how a trial is run and read."""

    score: Literal["last", "best"]
    eval: str
    stop_metric: str
    test: str
    repeat: str | Sequence[str] | Mapping[str, Sequence[Any]]
    gpu: str | int | Sequence[str | int]
    output_dir: PathLike
    resume: bool
    timeout: str | float
    max_to_keep: int | Literal["all"]
    gpus_per_trial: int
    trials_per_gpu: int | Literal["auto"]
    cold_start: bool
    python: PathLike
    checkpoint_flag: str
    saves: PathLike | Sequence[PathLike]
    shared: PathLike | Sequence[PathLike]
    starts_from: PathLike | Sequence[PathLike]
    new_code: bool
    flag_style: str
    config_file: PathLike
    epochs_flag: str
    weights_flag: str
    seed_flag: str
