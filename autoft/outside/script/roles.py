"""The flags that autoft sets to continue from a parent, or to rerun on another seed."""

import os
import re

from autoft.outside.script.draft import Draft
from autoft.values.errors import InputError
from autoft.values.flag import Flag
from autoft.values.recipe import unknown_flag

_EPOCHS = """epochs num_train_epochs max_epochs num_epochs n_epochs nb_epochs num_epoch max_epoch
n_epoch epoch"""
_WEIGHTS = """model_path model_name_or_path pretrained_model_name_or_path initial_checkpoint
init_checkpoint init_weights initial_weights load_weights pretrained_path pretrained_weights weights
weights_path"""
_SEEDS = "seed seed_everything random_seed manual_seed manualseed rng_seed"
_RESUMES = re.compile(r"resume(_from|_path)?(_checkpoint|_ckpt)?|ckpt_path")


def find_continuation(draft: Draft) -> None:
    script, source = draft.script, draft.script.source
    hub = [n for n in ("model_name", "model") if source.passes(n, "from_pretrained")]
    taken = [draft.flags[name].leaf for name in draft.fields["outputs"]]
    names = {
        "epochs": _EPOCHS.split(),
        "weights": [n for n in (*_WEIGHTS.split(), *hub) if n not in taken],
    }
    for role, usual in names.items():
        flag = draft.chosen(f"{role}_flag") or script.named(*usual)
        if flag is None and script.open:
            flag = unknown_flag(usual[0], draft.style)
        if flag is None or flag.switch:
            what = "the number of epochs" if role == "epochs" else "starting weights"
            raise InputError(
                f"populationbased needs a flag for {what}, and {script.name} has none of the "
                f"usual ones. Name it with --{role}_flag, or choose another --evaluator"
            )
        draft.fields[f"{role}_flag"] = draft.keep(flag, "continue a trial's parent")
    weights, epochs = (draft.flags[draft.fields[f"{role}_flag"]] for role in sorted(names)[::-1])
    _refuse_resume(draft, weights)
    loaders = source.calls(r"load(_weights|_from_checkpoint|_file|_model|_checkpoint)?")
    direct = any(getattr(a, "attr", "") == weights.leaf for c in loaders for a in c.args)
    draft.fields["weights_file"] = direct or weights.leaf == "initial_checkpoint"
    draft.notes.append(f"a trial continues its parent through {weights} and {epochs}")


def find_seed(draft: Draft) -> None:
    """`autoft confirm` may name any of these later."""
    tuned = {flag.name for flag in draft.flags.values()}
    for flag in draft.script.options[::-1]:
        if "seed" in flag.leaf and flag.name not in tuned:
            draft.flags[flag.name] = flag
    seed = draft.chosen("seed_flag") or draft.script.named(*_SEEDS.split())
    if seed and seed.name not in tuned and not seed.switch:
        draft.fields["seed_flag"] = draft.keep(seed, "each rerun's seed")


def check_no_resume(draft: Draft) -> None:
    script = draft.script
    for flag in script.options:
        value = script.given(flag) or (os.path.exists(str(flag.default)) and flag.default)
        if isinstance(value, str) and value.lower() not in ("null", "none", "false"):
            _refuse_resume(draft, flag)


def _refuse_resume(draft: Draft, flag: Flag) -> None:
    script, source = draft.script, draft.script.source
    if not _RESUMES.fullmatch(flag.leaf) or script.value("no_resume_opt"):
        return
    owners = [getattr(call.func, "value", None) for call in source.calls("load_state_dict")]
    names = [getattr(owner, "id", None) or getattr(owner, "attr", "") for owner in owners]
    if (
        flag.leaf == "resume_from_checkpoint"
        or source.lightning
        or source.calls("load_state|resume_checkpoint")
        or any("opt" in str(name).lower() for name in names)
    ):
        raise InputError(
            f"{flag} restores the optimizer with its old settings, so the tuned values would "
            "be recorded but never used. Start from a flag that loads the weights only"
        )
