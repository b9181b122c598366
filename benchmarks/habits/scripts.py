"""The habits: how a script takes its values, shows its scores, keeps its model, and where.

A script's model is a text that states its own rate and validation accuracy.
"""

import json
import random
import textwrap
from dataclasses import dataclass

RATES = (0.01, 0.1)
_PARSER = 'p = argparse.ArgumentParser()\np.add_argument("--lr", type=float, default=0.01)\n'
_FOLDER_FLAG = 'p.add_argument("--output_dir", default="runs")\n'

# The code that sets `lr`; one with a parser may also set `out`.
TAKES = {
    "a flag": _PARSER + "{flag}args = p.parse_args()\nlr = args.lr",
    "known flags": _PARSER + "{flag}args, _ = p.parse_known_args()\nlr = args.lr",
    "flags as a dict": _PARSER + '{flag}args = p.parse_args()\nlr = vars(args)["lr"]',
    "a wrapper": _PARSER + "{flag}args = p.parse_args()\nlr = args.lr",
    "a constant": "LR = 0.01\nlr = LR",
    "a keyword": "settings = types.SimpleNamespace(lr=1e-2, seed=0)\nlr = settings.lr",
    "a dict": 'CONFIG = {{"lr": 0.01, "seed": 0}}\nlr = CONFIG["lr"]',
    "a dataclass": "@dataclasses.dataclass\nclass Config:\n    lr: float = 0.01\nlr = Config().lr",
    "a variable": 'lr = float(os.environ.get("lr", 0.01))',
    "a config file": 'p = argparse.ArgumentParser()\np.add_argument("--config")\n'
    'lr = json.load(open(p.parse_args().config))["lr"]',
}

# The metric's name, and the code that shows `train` and `val` after epoch `e`.
SHOWS = {
    "two names": ("val_acc", 'print(f"epoch {e}/{n} train_acc {train} val_acc {val}")'),
    "no epoch": ("val_acc", 'print(f"val_acc={val:.4f}")'),
    "two lines": (
        "acc",
        'print(f"Epoch {e} | train | acc {train}")\nprint(f"Epoch {e} | valid | acc {val}")',
    ),
    "validation first": (
        "accuracy",
        'print(f"[{e}] validation accuracy: {val}")\nprint(f"[{e}] training accuracy: {train}")',
    ),
    "one line": ("acc", 'print(f"epoch {e}: train loss 0.3 acc {train}, dev loss 0.4 acc {val}")'),
    "headings": (
        "Accuracy",
        'print(f"Epoch {e}")\nprint("Training set:")\nprint(f"Accuracy: {train}")\n'
        'print("Validation set:")\nprint(f"Accuracy: {val}")',
    ),
    "batches": (
        "acc",
        'for i in range(1, 5):\n    print(f"epoch {e} step {4 * e + i} acc {train - i / 64}")\n'
        'print(f"epoch {e} eval acc {val}")',
    ),
    "a dict": ("eval_accuracy", 'print({"eval_accuracy": val, "epoch": float(e)})'),
    "logging": ("val/acc", 'logging.info("epoch %d train/acc=%.4f val/acc=%.4f", e, train, val)'),
    "a bar": (
        "val_acc",
        'sys.stderr.write(f"\\r100%|####| 8/8 [00:01<00:00, 7it/s, acc={train}]")\n'
        'print(f"Epoch {e} val_acc: {val}")',
    ),
    "a change": ("val_acc", 'print(f"Epoch [{e}/{n}] val_acc: {val:.3f} ({val - 0.5:+.3f})")'),
    "the best so far": ("val_acc", 'print(f"epoch {e} val_acc {val} (best {max(vals[:e])})")'),
    "a table": (
        "val_acc",
        'if e == 1:\n    print("epoch | train_acc | val_acc")\nprint(f"{e} | {train} | {val}")',
    ),
    "a csv file": (
        "val_acc",
        'with open(out / "history.csv", "a") as f:\n'
        '    f.write("epoch,train_acc,val_acc\\n" * (e == 1) + f"{e},{train},{val}\\n")',
    ),
    "json lines": (
        "val_acc",
        'with open(out / "metrics.jsonl", "a") as f:\n'
        '    print(json.dumps({"epoch": e, "val_acc": val}), file=f)',
    ),
    "sets after the name": ("acc_val", 'print(f"epoch {e} acc_train: {train} acc_val: {val}")'),
    "a test in each epoch": (
        "Acc",
        'print(f"Epoch: {e} | Train Acc: {train} Vali Acc: {val} Test Acc: {1 - val:.3f}")',
    ),
    "a full stop": (
        "Val. Acc",
        'print(f"Epoch {e}")\nprint(f"  Train Acc: {train}")\nprint(f"   Val. Acc: {val}")',
    ),
    "held out, with a seed": (
        "acc",
        'print(f"shuffle seed {e}")\nprint(f"epoch {e} train acc {train} holdout acc {val}")',
    ),
    "unnamed sets": ("acc", 'print(f"epoch {e} seen acc {train} unseen acc {val}")'),
}

# What a script prints last; `name` is the metric's.
CLOSES = {
    "nothing": "",
    "a test": 'print(f"Test {name}: {test}")',
    "a test under a heading": 'print("Evaluating on the test set")\nprint(f"{name}: {test}")',
    "a recap": 'print(f"Best {name}: {max(vals)}")',
}

_IF_BETTER = "if val > top:\n    top = val\n    "
# The code after each epoch, the code at the end, and which epoch's model is then the best there is.
KEEPS = {
    "the last, at the end": ("", 'save("model.pt", model)', "last"),
    "the last, each epoch": ('save("model.pt", model)', "", "last"),
    "the last, named best": ('save("best.pt", model)', "", "last"),
    "the best": (_IF_BETTER + 'save("net.bin", model)', "", "best"),
    "the best by loss": (
        'if losses[e - 1] == min(losses[:e]):\n    save("model.pt", model)',
        "",
        "by loss",
    ),
    "the last, and a copy of the best": (
        'save("last.pt", model)\n'
        + _IF_BETTER
        + 'shutil.copyfile(out / "last.pt", out / "top.pt")',
        "",
        "best",
    ),
    "each epoch": ('save(f"epoch_{e}.pt", model)', "", "best"),
    "the best, numbered": (
        _IF_BETTER + 'for old in out.glob("ckpt-*.pt"):\n        old.unlink()\n'
        '    save(f"ckpt-{e}.pt", model)',
        "",
        "best",
    ),
    "the best, by a rename": (
        _IF_BETTER + 'save("part.tmp", model)\n    os.replace(out / "part.tmp", out / "model.pkl")',
        "",
        "best",
    ),
    "the best, loaded again": (
        _IF_BETTER + 'save("temp.pt", model)',
        'save("final.pt", (out / "temp.pt").read_text())\n(out / "temp.pt").unlink()',
        "best",
    ),
    "the best, by the score in the file": (
        'if e == 1 or val > json.loads((out / "net.bin").read_text())["score"]:\n'
        '    save("net.bin", model)',
        "",
        "best",
    ),
    "the untrained model, then the best": (
        _IF_BETTER + 'save("best.pt", model)',
        "",
        "best",
    ),
    "the best, in memory": (
        _IF_BETTER + "kept = copy.deepcopy(model)",
        'save("model.pt", kept)',
        "best",
    ),
}

PLACES = {
    "a flag": "Path(args.output_dir)",
    "the working folder": 'Path(".")',
    "a fixed folder": 'Path("checkpoints")',
    "beside the script": 'Path(__file__).resolve().parent / "checkpoints"',
}
# What else belongs to a model: the code before the training, and the files that must be kept.
LAYOUTS = {
    "one file": ("", []),
    "a scaler and a vocabulary": (
        'save("scaler.pkl", "part")\nsave("dialog_vocab.txt", "part")',
        ["scaler.pkl", "dialog_vocab.txt"],
    ),
    "a folder of parts": (
        '(out / "tokenizer").mkdir()\nsave("tokenizer/merges.txt", "part")\n'
        'save("norm_stats.json", "part")',
        ["merges.txt", "norm_stats.json"],
    ),
    "settings in the working folder": ('Path("config.yaml").write_text("part")', ["config.yaml"]),
}
_IN_THE_WAY = ("model.pt", "best.pt", "net.bin", "last.pt", "top.pt", "model.pkl", "epoch_1.pt")

_SCRIPT = """\
import argparse, copy, dataclasses, json, logging, os, shutil, sys, types
from pathlib import Path

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
{take}
name = {name!r}
vals, losses, test = {curves!r}[lr]
out = {place}
out.mkdir(exist_ok=True)

def save(file, text):
    (out / file).write_text(text)

{start}
n, top = len(vals), 0
for e, val in enumerate(vals, 1):
    train = round(0.9 + lr / 2 + e / 200, 4)
    model = json.dumps({{"rate": lr, "score": val}})
{epoch}
{end}
"""


@dataclass(frozen=True)
class Project:
    habits: dict[str, str]
    files: dict[str, str]
    words: list[str]  # after `autoft run`
    rate: float  # the winner's
    score: float
    parts: list[str]  # the names of the model's other files


def make(seed: int) -> Project:
    rng = random.Random(seed)
    take, show, close, keep = (rng.choice(list(kind)) for kind in (TAKES, SHOWS, CLOSES, KEEPS))
    place = rng.choice([name for name in PLACES if name != "a flag" or "{flag}" in TAKES[take]])
    saves_first = rng.random() < 0.3
    name, showing = SHOWS[show]
    each_epoch, at_end, rule = KEEPS[keep]

    epochs = rng.randint(3, 6)
    scores = [value / 1000 for value in rng.sample(range(400, 880), 2 * epochs + 2)]
    curves = {
        rate: (scores[at * epochs :][:epochs], rng.sample(range(100), epochs), scores[-1 - at])
        for at, rate in enumerate(RATES)
    }
    truth = {rate: _kept_score(rule, vals, losses) for rate, (vals, losses, _) in curves.items()}
    winner = max(truth, key=truth.__getitem__)

    in_epoch = [each_epoch, showing] if saves_first else [showing, each_epoch]
    layout = rng.choice(list(LAYOUTS))
    start = [LAYOUTS[layout][0], 'save("best.pt", "untrained")' if "untrained" in keep else ""]
    validates_start = rng.random() < 0.25 and "{e}" in showing and "vals[:e]" not in showing
    if validates_start:
        start += ["e, n, train, val = 0, len(vals), 0.1, 0.1", showing]
    if rng.random() < 0.5 and "{e}" in showing:
        in_epoch.insert(0, 'print(f"starting epoch {e}")')
    script = _SCRIPT.format(
        take=TAKES[take].format(flag=_FOLDER_FLAG * (place == "a flag")),
        name=name,
        curves=curves,
        place=PLACES[place],
        start="\n".join(start),
        epoch=textwrap.indent("\n".join(in_epoch), "    "),
        end="\n".join(rng.sample([at_end, CLOSES[close]], 2)),
    )
    param = {"name": "LR" if take == "a constant" else "lr", "type": "choice", "values": RATES}
    files = {"train.py": script, "train.sh": 'python train.py "$@"\n', "c.json": '{"lr": 0.01}'}
    for folder in ("", "checkpoints/", "runs/"):
        files |= {folder + file: "the user's own" for file in rng.sample(_IN_THE_WAY, 3)}
    words = ["sh train.sh" if take == "a wrapper" else "train.py", "--metric", name]
    if take == "a variable":
        param["via"] = "env"
    if take == "a config file":
        words += ["--config_file", "c.json", "--", "--config", "c.json"]
    files["params.yaml"] = json.dumps({"param_list": [param]})
    habits = {"takes": take, "shows": show, "closes": close, "keeps": keep, "saves to": place}
    habits["order"] = "saves, then shows" if saves_first else "shows, then saves"
    habits |= {"layout": layout, "starts": "with a validation" if validates_start else "at once"}
    return Project(habits, files, words, winner, truth[winner], LAYOUTS[layout][1])


def _kept_score(rule: str, vals: list[float], losses: list[int]) -> float:
    by_rule = {"last": vals[-1], "best": max(vals), "by loss": vals[losses.index(min(losses))]}
    return by_rule[rule]
