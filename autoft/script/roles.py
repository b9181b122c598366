"""The flags that autoft sets to continue from a parent, or to rerun on another seed."""

import ast
import os
import re

from autoft.core.errors import InputError
from autoft.core.flag import Flag
from autoft.core.recipe import ANY_SEED, unknown_flag
from autoft.core.vocabulary import ROLES, role_of
from autoft.script.builder import RecipeBuilder
from autoft.script.code import as_flag
from autoft.script.script import Script
from autoft.script.source import SourceCode

_SEEDS = re.compile(r"(?i).*seed.*|Random(State)?|default_rng")
_WEIGHTS = """model_path model_name_or_path pretrained_model_name_or_path initial_checkpoint
init_checkpoint init_weights initial_weights load_weights pretrained_path pretrained_weights weights
weights_path"""
_RESUMES = re.compile(r"resume(_from|_path)?(_checkpoint|_ckpt)?|ckpt_path")


def find_continuation(builder: RecipeBuilder) -> None:
    source = builder.script.source
    epochs = _continuation_flag(builder, "epochs", ROLES["epochs"].names, "the number of epochs")
    if source.calls_of("autoft.torch.load_parent") and not builder.options.weights_flag:
        builder.fields["weights_flag"] = None
        builder.notes.append(f"a trial continues its parent through load_parent and {epochs}")
        return
    hub = [name for name in ("model_name", "model") if source.passes(name, "from_pretrained")]
    outputs = [builder.flags[name].leaf for name in builder.fields["outputs"]]
    usual = [name for name in (*_WEIGHTS.split(), *hub) if name not in outputs]
    weights = _continuation_flag(builder, "weights", usual, "starting weights")
    _refuse_resume(builder, weights)
    builder.fields["weights_file"] = _wants_file(source, weights.leaf)
    builder.notes.append(f"a trial continues its parent through {weights} and {epochs}")


def _continuation_flag(builder: RecipeBuilder, role: str, usual: list[str], what: str) -> Flag:
    script = builder.script
    flag = builder.chosen(f"{role}_flag") or script.named(*usual)
    if flag is None and script.open:
        flag = unknown_flag(usual[0], builder.style)
    if flag is None or flag.switch:
        raise InputError(
            f"populationbased needs a flag for {what}, and {script.name} has none of the "
            f"usual ones. Name it with --{role}_flag, or choose another --evaluator"
        )
    builder.fields[f"{role}_flag"] = builder.keep(flag, "continue a trial's parent")
    return flag


def _wants_file(source: SourceCode, leaf: str) -> bool:
    """--model_path gets a folder, unless it goes to a loader that takes only files."""
    loaders = source.calls_of("torch.load", "numpy.load", "joblib.load", "paddle.load")
    loaders += source.calls("load_from_checkpoint|load_file|open")
    if leaf != "model_path" or any(framework.loads_only_files for framework in source.frameworks):
        loaders += source.calls("load(_weights|_model|_checkpoint)?")
    direct = any(getattr(arg, "attr", "") == leaf for call in loaders for arg in call.args)
    return direct or leaf == "initial_checkpoint"


def find_seed(builder: RecipeBuilder) -> None:
    is_needed = builder.options.seed_flag == ANY_SEED
    seed = None if is_needed else builder.chosen("seed_flag")
    seed = seed or builder.script.named(*ROLES["seed"].names) or _seed_in_code(builder, is_needed)
    builder.fields["is_unseeded"] = not seed and is_needed and _is_unseeded(builder.script)
    repeated = [builder.flags[name] for name in builder.options.repeats[0]]
    if seed and not seed.switch and (seed in repeated or not builder.is_tuned(seed)):
        builder.fields["seed_flag"] = builder.keep(seed, "each rerun's seed")


def _is_unseeded(script: Script) -> bool:
    """Whether it draws random numbers, and its source gives them no constant or setting as seed."""
    source = script.source
    seeds = [arg for call in source.calls(_SEEDS) for arg in (*call.args, *call.keywords)]
    values = [source.set_once.get(s.id, s) if isinstance(s, ast.Name) else s for s in seeds]
    draws = source.uses("random", "torch") or "random" in source.attributes
    return script.program.is_own and draws and all(isinstance(x, ast.Name) for x in values)


def _seed_in_code(builder: RecipeBuilder, is_needed: bool) -> Flag | None:
    """Until a rerun needs it, only in a script whose code is known to hold its settings."""
    if not (is_needed or any(flag.parser == "code" for flag in builder.flags.values())):
        return None
    for name, flag in builder.flags.items():
        if name in builder.fixed and role_of(flag.leaf) == "seed":
            return flag
    places = builder.router.code.seeds()
    return as_flag(places) if places else None


def check_no_resume(builder: RecipeBuilder) -> None:
    script = builder.script
    for flag in script.options:
        value = script.given(flag) or (os.path.exists(str(flag.default)) and flag.default)
        if isinstance(value, str) and value.lower() not in ("null", "none", "false"):
            _refuse_resume(builder, flag)


def _refuse_resume(builder: RecipeBuilder, flag: Flag) -> None:
    script, source = builder.script, builder.script.source
    if not _RESUMES.fullmatch(flag.leaf) or script.value("no_resume_opt"):
        return
    owners = [getattr(call.func, "value", None) for call in source.calls("load_state_dict")]
    names = [getattr(owner, "id", None) or getattr(owner, "attr", "") for owner in owners]
    if (
        flag.leaf == "resume_from_checkpoint"
        or any(framework.resumes_optimizer for framework in source.frameworks)
        or source.calls("load_state|resume_checkpoint")
        or any("opt" in str(name).lower() for name in names)
    ):
        raise InputError(
            f"{flag} restores the optimizer with its old settings, so the tuned values would "
            "be recorded but never used. Start from a flag that loads the weights only"
        )
