"""torchrun, accelerate and deepspeed: keeping them to a trial's own port and GPUs."""

import re
from pathlib import Path

from autoft.core.errors import InputError

LAUNCHERS = re.compile(
    r"torchrun|deepspeed|accelerate(\.commands\.launch)?|torch\.distributed\.(run|launch)"
)
_RANKS = re.compile(r" --(?:nproc[-_]per[-_]node|num[-_]processes)[= ](\d+)")
_PICKS_GPUS = {
    "deepspeed": re.compile(r" (--num_gpus|--num_accelerators|--include|--exclude|-i|-e)[= ]"),
    "accelerate": re.compile(r" (--gpu[-_]ids)[= ](?!all)"),
}


def ranks(before: list[str]) -> int | None:
    """How many processes the words before the script ask for."""
    found = _RANKS.search(" ".join(before))
    return int(found[1]) if found else None


def port_words(before: list[str], port: str) -> list[str]:
    """To follow the launcher's own flags, so that a fixed port among them gives way."""
    if not (name := _launcher(before)):
        return []
    return [f"--main_process_port={port}" if name == "accelerate" else f"--master_port={port}"]


def check_gpus_left_open(before: list[str]) -> None:
    name = _launcher(before)
    if name in _PICKS_GPUS and (found := _PICKS_GPUS[name].search(" ".join(before))):
        raise InputError(
            f"with {found[1]}, {name} ignores the GPUs that a trial is given, so all trials would "
            "share the same ones. Leave it out, and use autoft's --gpu and --gpus_per_trial"
        )


def _launcher(before: list[str]) -> str:
    names = (Path(word).name for word in before)
    return next(filter(LAUNCHERS.fullmatch, names), "").partition(".")[0]
