"""One-epoch trainings with dropout and shuffling. results.json holds what came of each."""

import argparse
import functools
import hashlib
import itertools
import json
import multiprocessing
import random
import sys
from pathlib import Path

import accelerate
import datasets
import keras
import lightning
import peft
import tokenizers
import torch
import torchmetrics
import transformers
import trl
from torch.utils.data import DataLoader

parser = argparse.ArgumentParser()
parser.add_argument("--scale", type=float, default=0.5)
options = parser.parse_args()
graphs, results, calls = [], {}, 0
QUIET = {"use_cpu": True, "report_to": [], "disable_tqdm": True, "save_strategy": "no"}
ONE_EPOCH = {"num_train_epochs": 1, "eval_strategy": "epoch", "learning_rate": 0.01, **QUIET}


def counting(graph, _):
    graphs.append(graph)
    return graph.forward


compiled = functools.partial(torch.compile, backend=counting)


def run(name, scene, *args, **named):
    print(f"@ {name}")
    torch.compiler.reset()
    graphs.clear()
    transformers.set_seed(0)
    model, logged = scene(*args, **named)
    weights = b"".join(value.numpy().tobytes() for value in model.state_dict().values())
    results[name] = {
        "weights": hashlib.sha256(weights).hexdigest(),
        "logged": logged,
        "graphs": len(graphs),
        "random": [random.random(), torch.rand(1).item()],
    }


def run_as_first(*args):
    """In a fork, since the runtime does more before a process's first step and first compile."""

    def child():
        run(*args)
        Path("results.json").write_text(json.dumps(results))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    results.update(json.loads(Path("results.json").read_text()))


class Points(torch.utils.data.Dataset):
    def __init__(self, count):
        self.x, self.noise = torch.randn(count, 4), random.Random(0)

    def __len__(self):
        return len(self.x)

    def __getitem__(self, row):
        x = self.x[row] + (torch.randn(4) + self.noise.random()) / 100
        return {"x": x, "labels": self.x[row].sum(0, True)}


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        layers = torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(0.2)
        self.layers = torch.nn.Sequential(*layers, torch.nn.Linear(8, 1))

    def forward(self, x, labels):
        guess = self.layers(x * options.scale)
        return {"loss": torch.nn.functional.mse_loss(guess, labels), "logits": guess}


def own_loop(how):
    model, logged = Net(), []
    optimizer, loader = torch.optim.SGD(model.parameters(), 0.01), DataLoader(Points(40), 8, True)
    if how == "eval_first":
        model.eval()
    forward = compiled(model, fullgraph=True) if "model" in how or how == "eval_first" else model
    if "accelerate" in how:
        forward, optimizer, loader = accelerate.Accelerator(cpu=True).prepare(
            forward, optimizer, loader
        )
    update = compiled(optimizer.step) if how == "optimizer" else optimizer.step

    def step(batch):
        optimizer.zero_grad()
        forward(**batch)["loss"].backward()
        update()

    train = compiled(step) if how == "step" else step
    for _ in range(2):
        model.train()
        for batch in loader:
            train(batch)
        model.eval()
        with torch.no_grad():
            logged.append(forward(**batch)["loss"].item())
    return model, logged


def exported():
    model, x = Net().layers, torch.randn(2, 4)
    traced = torch.jit.trace(model.eval(), x)
    scripted = torch.jit.script(model.eval())
    program = torch.export.export(model.eval(), (x,))
    outputs = [each(x).tolist() for each in (traced, scripted, program.module())]
    return model, [outputs, traced.code, scripted.code, len(program.graph.nodes)]


def fit(trainer, compiles):
    if compiles:
        trainer.model.compile(backend=counting)
    trainer.train()
    logs = trainer.state.log_history
    timed = ("runtime", "second")
    return trainer.model, [{k: v for k, v in x.items() if not k.endswith(timed)} for x in logs]


def with_trainer(compiles=False, model=Net, kind=transformers.Trainer, **named):
    args = transformers.TrainingArguments("out", per_device_train_batch_size=32, **ONE_EPOCH)
    data = {"train_dataset": Points(640), "eval_dataset": Points(24)}
    return fit(kind(model(), args, **data, **named), compiles)


class Drifting(Net):
    """Each call leaves a mark in a weight, an attribute, the class, a global and PyTorch."""

    count = 0

    def forward(self, x, labels):
        global calls
        calls += 1
        Drifting.count += 1
        self.seen = getattr(self, "seen", 0) + 1
        self.layers[0].weight.data *= 0.99
        if not self.training:
            torch.backends.cudnn.benchmark = True
        x = x + torch.backends.cudnn.benchmark
        return super().forward(x + (calls + Drifting.count + self.seen) / 1000, labels)


class Halving(transformers.Trainer):
    def evaluation_loop(self, *args, **named):
        self.lr_scheduler.base_lrs[0] /= 2
        return super().evaluation_loop(*args, **named)


class Counter(transformers.TrainerCallback):
    def on_prediction_step(self, *_, **__):
        global calls
        calls += 1


def with_state():
    history, count = [], 0

    def compute_metrics(prediction):
        nonlocal count
        count += 1
        history.append(float(prediction.predictions.mean()))
        return {"history": len(history), "calls": calls, "count": count}

    return with_trainer(
        model=Drifting, kind=Halving, compute_metrics=compute_metrics, callbacks=[Counter()]
    )


def beyond_undoing(how):
    numbers = itertools.count()

    def iterator(_):
        return {"number": next(numbers)}

    def first_import(_):
        import helper

        return {"number": helper.number}

    def file(_):
        with open("calls.txt", "a") as lines:
            lines.write("x")
        return {"number": len(Path("calls.txt").read_text())}

    def checkpoint(_):
        torch.save({}, f"{len(list(Path().glob('*.pt')))}.pt")
        return {"number": len(list(Path().glob("*.pt")))}

    Path("helper.py").write_text("import random; number = random.random()")
    sys.path.append(str(Path.cwd()))
    return with_trainer(compute_metrics=locals()[how])


def with_trl(method, compiles):
    def text():
        return "".join(f" w{random.randrange(13)}" for _ in range(3))

    def rows(count):
        names = ("prompt", "chosen", "rejected") if method == "dpo" else ("text",)
        return datasets.Dataset.from_list([{name: text() for name in names} for _ in range(count)])

    def model():
        sizes = {"hidden_size": 8, "intermediate_size": 8, "vocab_size": 16}
        config = transformers.LlamaConfig(num_hidden_layers=1, num_attention_heads=1, **sizes)
        return transformers.LlamaForCausalLM(config)

    words = ["<pad>", "<eos>", "<unk>", *(f"w{number}" for number in range(13))]
    vocabulary = tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, "<unk>")
    inner = tokenizers.Tokenizer(vocabulary)
    inner.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, pad_token="<pad>", eos_token="<eos>"
    )
    args = {"bf16": False, "gradient_checkpointing": False, "per_device_train_batch_size": 16}
    data = {"train_dataset": rows(320), "eval_dataset": rows(8), "processing_class": tokenizer}
    if method == "dpo":
        config = trl.DPOConfig("out", **args, **ONE_EPOCH)
        return fit(trl.DPOTrainer(model(), model(), args=config, **data), compiles)
    lora = peft.LoraConfig(r=2, lora_dropout=0.1, task_type="CAUSAL_LM")
    config, adapter = trl.SFTConfig("out", **args, **ONE_EPOCH), lora if method == "peft" else None
    return fit(trl.SFTTrainer(model(), args=config, peft_config=adapter, **data), compiles)


class Module(lightning.LightningModule):
    def __init__(self, net):
        super().__init__()
        self.net, self.outputs, self.error = net, [], torchmetrics.MeanAbsoluteError()

    def training_step(self, batch, _):
        return self.net(**batch)["loss"]

    def validation_step(self, batch, _):
        output = self.net(**batch)
        self.outputs.append(output["loss"])
        self.error.update(output["logits"], batch["labels"])

    def on_validation_epoch_end(self):
        self.log("eval_loss", torch.stack(self.outputs).mean())
        self.log("error", self.error)
        if not self.trainer.sanity_checking:
            self.lr_schedulers().step()

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), 0.01)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.1)]


def with_lightning(compiles):
    module = Module(compiled(Net()) if compiles else Net())
    off = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
    trainer = lightning.Trainer(max_epochs=1, accelerator="cpu", **off)
    trainer.fit(module, DataLoader(Points(640), 32, True), DataLoader(Points(24), 8))
    return module, {name: value.item() for name, value in trainer.callback_metrics.items()}


def with_keras(compiles):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1), keras.layers.Dropout(0.2)])
    model.compile("sgd", "mse")
    if compiles:
        model.layers[0].call = compiled(model.layers[0].call)
    x = torch.randn(32, 4).numpy()
    return model, model.fit(x, x.sum(1), 8, 2, 0, validation_split=0.25).history


for how in ("plain", "accelerate"):
    run_as_first(f"torch {how}", own_loop, how)
for how in ("eval_first", "model", "optimizer", "step", "accelerate_model"):
    run_as_first(f"torch {how} compiled", own_loop, how)
run_as_first("torch exported", exported)
run("trainer with state", with_state)
for how in ("iterator", "first_import", "file", "checkpoint"):
    run(f"given up {how}", beyond_undoing, how)
for compiles, suffix in ((False, ""), (True, " compiled")):
    run(f"trainer{suffix}", with_trainer, compiles)
    for method in ("sft", "dpo", "peft"):
        run(f"{method}{suffix}", with_trl, method, compiles)
    run(f"lightning{suffix}", with_lightning, compiles)
    run(f"keras{suffix}", with_keras, compiles)
Path("results.json").write_text(json.dumps(results))
