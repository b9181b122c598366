"""Where a script writes, so that each trial writes somewhere of its own."""

import ast
import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from autoft.core.errors import InputError
from autoft.core.flag import Flag
from autoft.core.recipe import MODEL, unknown_flag
from autoft.script.builder import RecipeBuilder
from autoft.script.script import Script
from autoft.script.source import MODEL_FILE

_PLACE = "_?(dir|directory|folder|path|root|to|file)"
# Names for the model's place, likeliest first. Some mean an input as often, and need evidence.
_SURE = [
    "saved_params_dir",
    "checkpoint_dir",
    "(output|out)_?(dir|directory|folder)",
    "default_root_dir",
    f"(model_)?(output|out|saved?)(_model)?{_PLACE}|(checkpoints?|ckpts?)_?(dir|folder)",
    "(work|exp|experiment|run|job|results?)_?(dir|folder)|dirpath",
    "output|out|outf|save|model_out(put)?",
]
_UNSURE = f"(best_)?(model|checkpoints?|ckpts?|weights|snapshot|exp)({_PLACE})?|save_model|project"
_LOGS = f"(log|logs|logging|tensorboard|tb)(_log)?{_PLACE}|logs"
_SAVERS = (
    r"(?i)(?!load).*save.*|dump|open|makedirs|mkdir|ModelCheckpoint|\w*TrainingArguments|Trainer"
)
_NEVER_OFF = ("default_root_dir", "checkpoint_dir")
_FRAMEWORK_LOGS = [".hydra", "*.log", "*.csv", "config.yaml", "hparams.yaml", "events.out.*"]


@dataclass
class Outputs:
    paths: list[tuple[Flag, str]] = field(default_factory=list)  # in the trial's folder
    make: list[str] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)


def model_flags(script: Script) -> list[Flag]:
    """The options that say where the model goes; the first stands for DIR."""
    ranked = sorted((_rank(script, f), f.name.count("."), n) for n, f in enumerate(script.options))
    flags = [script.options[n] for rank, _, n in ranked if rank <= len(_SURE) + 1]
    flags = [flag for flag in flags if not _derived(flag, flags)]
    flags[1:] = [flag for flag in flags[1:] if _is_second_output(script, flag)]
    if flags and flags[0].leaf == "saved_params_dir":
        flags = flags[:1]
    if script.hf:
        flags = [flag for flag in flags if flag.leaf == "output_dir"][:1]
    if script.parser == "hydra" and _saves_in_run_dir(script):
        flags = [*flags, *filter(None, [script.find("hydra.run.dir")])]
    return flags


def steer(script: Script, flags: list[Flag]) -> Outputs:
    """A place for each of these, and for the script's other output flags that are in use."""
    found = Outputs()
    in_use = [flag for flag in script.options if flag.default and script.given(flag) is None]
    logs = [flag for flag in in_use if re.fullmatch(_LOGS, flag.leaf) and _is_path(flag)]
    if script.parser == "hydra":
        logs += filter(None, [script.find("hydra.run.dir")])
    if flags and flags[0].leaf == "saved_params_dir":  # PaddleHub's scripts clear the other
        logs += filter(None, [script.find("checkpoint_dir")])
    for at, flag in enumerate([*flags, *(log for log in logs if log not in flags)]):
        always = flag.required or flag.name == "hydra.run.dir" or flag.leaf in _NEVER_OFF
        if at and not (flag.default or always):
            continue  # it is off, or follows from the first
        if any(flag.name == other.name for other, _ in found.paths) or _derived(flag, flags):
            continue
        name = "hydra" if flag.name == "hydra.run.dir" else flag.leaf
        folder = MODEL if flag in flags else "logs"
        if file := _file_name(script, flag):
            found.make.append(folder)
            path = f"{folder}/{file}"
        else:
            path = folder if flags and not at else f"{folder}/{name}"
            if _expects_folder(script, flag):
                found.make.append(path)
            elif "/" in path:
                found.make.append(folder)
            path += "/" * str(flag.default).endswith("/")  # for `args.out + "net.pt"`
        found.paths.append((flag, path))
    if script.parser == "hydra" or script.source.lightning:
        found.logs = _FRAMEWORK_LOGS
    return found


def check_unset(script: Script, flag: Flag) -> None:
    if (value := script.given(flag)) is not None:
        raise InputError(
            f"{flag} is given as {value}, so every trial would write there. Leave it out: autoft "
            "gives each trial a folder of its own. If the script only reads there, name the flag "
            "that it writes to with --checkpoint_flag"
        )


def listed_paths(script: Script) -> list[str]:
    """Where the callbacks and loggers in a LightningCLI list write; no flag reaches them."""
    paths = [
        os.path.normpath(path)
        for settings in script.listed_classes("")
        if isinstance(path := settings.get("dirpath") or settings.get("save_dir"), str)
    ]
    for path in paths:
        if os.path.isabs(path) or path.startswith(os.pardir):
            raise InputError(f"every trial would write to {path}; make it a relative path")
    return [path for path in paths if path != os.curdir]


def climb(script: Script) -> int:
    """How far up from the working folder the relative paths go, as in ../data."""
    texts = [*script.source.strings, *script.args, *(str(f.default) for f in script.options)]
    texts.append(script.name)
    ups = (re.match(r"(?:[^=\s]*=)?(?:\./)?((?:\.\.(?:/|$))+)", text) for text in texts)
    return max((up[1].count("..") for up in ups if up), default=0)


def _expects_folder(script: Script, flag: Flag) -> bool:
    """Whether the script may count on the folder, and nothing in it would object to one."""
    makers = script.source.calls("mkdir|makedirs|copytree")
    if os.path.isdir(str(flag.default)):
        return all("exist_ok" in ast.unparse(call) for call in makers)
    promised_new = flag.leaf in ("checkpoint_dir", "saved_params_dir")
    return not (makers or promised_new) and script.source.passes(flag.leaf, "join")


def _is_second_output(script: Script, flag: Flag) -> bool:
    """Beside a folder flag, "the saved model" is more often one to start from."""
    if _rank(script, flag) == len(_SURE) and not script.source.passes(flag.leaf, _SAVERS):
        return bool(re.search(r"\b(save|write|store|output)\b", flag.help.lower()))
    return bool(re.search(_PLACE, flag.leaf) or _file_name(script, flag))


def _is_path(flag: Flag) -> bool:
    takes_text = not flag.switch and not flag.choices and flag.type in ("", "str", "NoneType")
    return (
        takes_text and isinstance(flag.default, str | None) and not flag.name.startswith("hydra.")
    )


def _rank(script: Script, flag: Flag) -> int:
    never = len(_SURE) + 2
    unsure, logs = re.fullmatch(_UNSURE, flag.leaf), re.fullmatch(_LOGS, flag.leaf)
    sure = [rank for rank, names in enumerate(_SURE) if re.fullmatch(names, flag.leaf)]
    if not (sure or unsure or logs) or not _is_path(flag):
        return never
    if any(other.name.startswith(f"{flag.name}.") for other in script.options):
        return never  # a section of a config
    if "." in flag.name and (flag.name.startswith("data") or not re.search(_PLACE, flag.leaf)):
        return never  # as data.save_dir, or model.output
    if flag.leaf == "checkpoint_dir" and script.named("output_dir", "out_dir"):
        folder = Path(str(script.given(flag) or flag.default or os.devnull))
        if any(folder.glob("tokenizer*")):
            return never  # the pretrained model, as in LitGPT and torchtune
    text = flag.help.lower()
    saves = re.search(r"\b(sav|writ|stor|output)", text)
    loads = re.search(
        r"\b(load|resum|restor|pre-?trained|initiali[sz]|input|continu|start)", text
    ) or ("out" not in flag.leaf and script.source.passes(flag.leaf, "from_pretrained"))
    used = flag.leaf not in ("model", "weights") and script.source.passes(flag.leaf, _SAVERS)
    if sure:
        return never if loads and not (saves or used) else sure[0]
    if unsure:
        bare = not re.search(_PLACE, flag.leaf) and not MODEL_FILE.search(str(flag.default))
        return len(_SURE) if not loads and (saves or used) and not (bare and not saves) else never
    return len(_SURE) + 1 if used or re.search(r"checkpoint|model|weights", text) else never


def _derived(flag: Flag, others: list[Flag]) -> bool:
    """Whether a config builds this path from another one, as in ${output_dir}/checkpoints."""
    references = re.findall(r"\$\{(.*?)\}", str(flag.default))
    leaves = {other.leaf for other in others if other.name != flag.name}
    return any(r.startswith("hydra:run") or r.rpartition(".")[2] in leaves for r in references)


def _saves_in_run_dir(script: Script) -> bool:
    asked = any(
        ast.unparse(call).endswith("HydraConfig.get()") for call in script.source.calls("get")
    )
    configured = any(
        "${hydra:run" in str(flag.default).replace("runtime.cwd", "") for flag in script.flags
    )
    return bool(script.value("chdir") or configured or asked)


def _file_name(script: Script, flag: Flag) -> str | None:
    """The file's name, for a flag that names a file rather than a folder."""
    if re.search(r"(dir|directory|folder|root)$", flag.leaf):
        return None
    default = os.path.basename(str(flag.default or ""))
    if re.fullmatch(r"[^$]+\.[a-z]\w*", default):
        return default
    for call in script.source.calls("save|ModelCheckpoint"):
        taken = [getattr(node, "attr", "") for node in call.args]
        if taken[1:2] == [flag.leaf]:
            return "model.pt"  # torch.save(state, args.flag)
        if taken[:1] == [flag.leaf] and script.source.uses("keras"):
            return "model.keras"
    return None


def place_outputs(builder: RecipeBuilder) -> None:
    script, source = builder.script, builder.script.source
    asked = [os.path.normpath(path) for path in builder.options.saves or []]
    saves = [path for path in asked if path.lower() != "none"]
    for path in saves:
        if os.path.isabs(path) or os.path.basename(path) in (os.curdir, os.pardir):
            raise InputError(f"--saves takes a path inside the working folder, not {path}")
    flags = model_flags(script)
    if chosen := builder.chosen("checkpoint_flag"):
        flags = [chosen]
    elif asked:
        free = [flag for flag in flags if script.given(flag) is None]
        flags = [flag for flag in free if saves or flag.required]
    elif not flags:
        flags = _contract_flag(builder)
    # The plain contract: the user's own working folder and arguments, and DIR as it is.
    plain = flags and flags[0].leaf == "checkpoint_dir" and source.mentions("checkpoint_dir")
    flags[1:] = [flag for flag in flags[1:] if not plain or script.given(flag) is None]
    for flag in flags:
        check_unset(script, flag)
    steered = steer(script, flags)
    paths = {builder.keep(flag, "each trial's folder"): path for flag, path in steered.paths}
    named = [] if script.value("chdir") else [*source.written(), *listed_paths(script)]
    if asked:  # a link would let trials write over the user's copy, and over each other's
        named += source.maybe_written()
    elif plain and named:
        builder.notes.append(f"all trials share {', '.join(named)}; --saves gives each its own")
        named = []
    saves = saves if asked else named
    for flag, path in steered.paths:
        if path.startswith(MODEL):
            builder.notes.append(f"model: {flag} is set to each trial's {path}")
    if (switch := script.named("save_model")) and switch.switch and (saves or flags):
        builder.add(switch, True)
    if saves:
        builder.notes.append(f"each trial has its own {', '.join(saves)} in the working folder")
    up = max([climb(script), *(path.count("..") for path in saves)]) if saves else 0
    builder.fields.update(outputs=paths, make=steered.make, logs=[] if plain else steered.logs)
    builder.fields.update(saves=saves, private=named, climb=up)


def _contract_flag(builder: RecipeBuilder) -> list[Flag]:
    """For a script none of whose options is known to name its folder."""
    script, source = builder.script, builder.script.source
    by_hand = "--checkpoint_dir" in {text.rstrip("=") for text in source.strings}
    takes_any = script.open and not (source.drops_unknown and source.written())
    if source.calls_of("autoft.torch.save") and not by_hand:
        return []
    if by_hand or takes_any:
        return [script.find("checkpoint_dir") or unknown_flag("checkpoint_dir", builder.style)]
    if source.mentions("AUTOFT_TRIAL_DIR"):
        return []
    written = " ".join(f"--saves {shlex.quote(path)}" for path in source.maybe_written())
    raise InputError(
        f"{script.name} has no flag for an output folder that autoft knows, so trials would "
        f"overwrite each other's files. Add {written or '--saves PATH'} for what it writes in "
        "its working folder, --saves none if it saves nothing, or --checkpoint_flag FLAG"
    )
