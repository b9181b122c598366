"""torchrun, accelerate and deepspeed: keeping them to a trial's own port and GPUs."""

import re
from pathlib import Path

from autoft.core.errors import InputError

# Each way to name a launcher, as a program or as a module.
LAUNCHERS = {
    **dict.fromkeys(("torchrun", "torch.distributed.run", "torch.distributed.launch"), "torchrun"),
    **dict.fromkeys(("deepspeed", "ds", "deepspeed.launcher.runner"), "deepspeed"),
    **dict.fromkeys(
        ("accelerate", "accelerate-launch", "accelerate.commands.launch"), "accelerate"
    ),
}
# After these flags of conda, uv, pixi or srun comes a name that may well be "deepspeed".
_TAKES_A_NAME = re.compile(
    r"-[npewJ]|--(name|prefix|env|environment|with|extra|group|project|directory|cwd|job-name)"
)
_RANKS = re.compile(r" --(?:nproc(?:[-_]per[-_]node)?|num[-_]processes)[= ](\d+)")
_RENDEZVOUS = re.compile(r" --rdzv[-_](endpoint|backend[= ]c10d)")
_PICKS_GPUS = {
    "deepspeed": re.compile(r" (--num_gpus|--num_accelerators|--include|--exclude|-i|-e)[= ]"),
    "accelerate": re.compile(r" (--gpu[-_]ids)[= ](?!all)"),
}


def launcher_at(words: list[str], at: int) -> str:
    """The launcher that this word names, or nothing."""
    if at and _TAKES_A_NAME.fullmatch(words[at - 1]):
        return ""
    return LAUNCHERS.get(Path(words[at]).name.removesuffix(".exe"), "")


def ranks(before: list[str]) -> int | None:
    """How many processes the words before the script ask for."""
    found = _RANKS.search(" ".join(before))
    return int(found[1]) if found else None


def port_words(before: list[str], port: str) -> list[str]:
    """To follow the launcher's own flags, so that a fixed port among them gives way."""
    name, flags = _launcher(before)
    if name == "accelerate":
        return [f"--main_process_port={port}"]
    if name == "torchrun" and _RENDEZVOUS.search(flags):  # it then ignores --master_port
        return [f"--rdzv_endpoint=localhost:{port}"]
    return [f"--master_port={port}"] if name else []


def check_gpus_left_open(before: list[str]) -> None:
    name, flags = _launcher(before)
    if name in _PICKS_GPUS and (found := _PICKS_GPUS[name].search(flags)):
        raise InputError(
            f"with {found[1]}, {name} ignores the GPUs that a trial is given, so all trials would "
            "share the same ones. Leave it out, and use autoft's --gpu and --gpus_per_trial"
        )


def _launcher(before: list[str]) -> tuple[str, str]:
    """Its name, and the command from there on."""
    for at in range(len(before)):
        if name := launcher_at(before, at):
            return name, " ".join(before[at:])
    return "", ""
