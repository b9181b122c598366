"""From what a trial wrote to its model, and from that to best_model/."""

import os
from pathlib import Path

import pytest

from autoft.core.job import Job
from autoft.core.recipe import Recipe
from autoft.isolation.project import Project
from autoft.isolation.workdir import WorkDir
from autoft.script import SeenFiles, collect, prepare
from autoft.storage import checkpoints

HF = ["config.json", "model.safetensors", "optimizer.pt", "rng_state.pth"]


def steps(*numbers, under="DIR"):
    return [f"{under}/checkpoint-{number}/{name}" for number in numbers for name in HF]


class Ran:
    """A trial that wrote these files. Each holds its own name; DIR is its folder flag's value."""

    def __init__(self, bench, written, scored=(), others=()):
        outputs = {"output_dir": "model"}
        self.recipe = Recipe(str(bench.folder), ["python", "train.py"], outputs=outputs)
        self.out, self.folder = bench.out, bench.out / "trials/0000"
        self.folder.mkdir(parents=True)
        self.work = WorkDir(Project(str(bench.folder), None, [self.out]), self.out / ".work/0")
        prepare(self.recipe, Job(0, "trials/0000", {}), self.out, self.work.create())
        for name in written:
            self.path(name).parent.mkdir(parents=True, exist_ok=True)
            self.path(name).write_text(name)
        self.seen = SeenFiles(0.0, *([str(self.path(n)) for n in ns] for ns in (scored, others)))

    def path(self, name):
        return Path(self.work.cwd, name.replace("DIR", str(self.folder / "model")))

    def publish(self):
        self.saved = collect(self.recipe, self.work, self.folder, self.seen)
        checkpoints.publish(self.saved and self.saved.model, self.out)
        return self.out / "best_model"


@pytest.mark.parametrize(
    ("written", "scored", "others", "best", "checkpoint"),
    [
        (
            ["DIR/tokenizer.json", "DIR/pytorch_model.bin", *steps(5, 10)],
            ["DIR/checkpoint-5/model.safetensors"],
            ["DIR/checkpoint-10/model.safetensors"],
            {
                "tokenizer.json": "DIR/tokenizer.json",
                "config.json": "DIR/checkpoint-5/config.json",
                "model.safetensors": "DIR/checkpoint-5/model.safetensors",
            },
            ".",
        ),
        (
            ["o/final/config.json", "o/final/model.safetensors", *steps(5, under="o")],
            ["o/final/model.safetensors", "o/checkpoint-5/model.safetensors"],
            [],
            {name: f"o/final/{name}" for name in HF[:2]},
            ".",
        ),
        (
            ["ck/best.pt", "ck/last.pt", "ck/unknown.pt", "vocab.json", "logs/train.log"],
            ["ck/best.pt"],
            ["ck/last.pt"],
            {"best.pt": "ck/best.pt", "unknown.pt": "ck/unknown.pt", "vocab.json": "vocab.json"},
            "best.pt",
        ),
        (
            steps(5),
            [],
            [],
            {f"checkpoint-5/{name}": f"DIR/checkpoint-5/{name}" for name in HF[:2]},
            None,
        ),
        (
            ["DIR/model_index.json", "DIR/unet/config.json", "DIR/unet/w.bin", "DIR/vae/w.bin"],
            ["DIR/unet/w.bin"],
            [],
            {n: f"DIR/{n}" for n in ("model_index.json", "unet/config.json", "unet/w.bin")}
            | {"vae/w.bin": "DIR/vae/w.bin"},
            ".",
        ),
        (
            [f"DIR/{folder}/{name}" for folder in ("best", "last") for name in HF],
            ["DIR/best/model.safetensors"],
            ["DIR/last/model.safetensors"],
            {name: f"DIR/best/{name}" for name in HF[:2]},
            ".",
        ),
        (["DIR/last.pt", "b.pt"], ["b.pt"], ["DIR/last.pt"], {"b.pt": "b.pt"}, "b.pt"),
    ],
)
def test_best_model_is_the_model_that_scored(bench, written, scored, others, best, checkpoint):
    ran = Ran(bench, written, scored, others)
    assert bench.files(ran.publish()) == best
    assert ran.saved.checkpoint == checkpoint
    assert set(written) <= set(bench.files(ran.folder).values())


def test_logs_alone_are_no_model_and_outlast_a_discarded_one(bench):
    ran = Ran(bench, ["DIR/metrics.csv", "loss.png", "run/hparams.yaml"])
    assert not ran.publish().exists()
    for name in ("work/a/epoch3.ckpt", "logs/b.pt", "c.safetensors"):
        bench.write(ran.folder / name, "weights")
    checkpoints.discard(ran.folder, ran.out)
    assert set(bench.files(ran.folder)) == {"work/loss.png", "work/run/hparams.yaml"}


def test_links_and_paths_into_the_copy_outlast_it(bench):
    ran = Ran(bench, ["runs/3/net.pt"])
    os.symlink(ran.path("runs/3/net.pt"), ran.path("runs/best.pt"))
    ran.path("runs/adapter.json").write_text(f"{ran.work.cwd}/base")
    files = bench.files(ran.publish())
    assert files["best.pt"] == "runs/3/net.pt" and files["adapter.json"] == f"{bench.folder}/base"
