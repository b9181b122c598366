"""Ways to keep a model in a PyTorch loop. The loss is lowest after the second of four epochs."""

import copy
import io
import os
import time
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.utils.tensorboard import SummaryWriter

LOSSES = [0.5, 0.25, 0.375, 0.4375]


def train(scene, each_epoch=None, at_end=None, evaluates=True, show=None):
    print(f"@ {scene}")
    os.mkdir(scene)
    os.chdir(scene)
    model = torch.nn.Linear(4, 2)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    kept = {}

    def epoch():
        model.train()
        time.sleep(0.002)
        model(torch.randn(3, 4)).sum().backward()
        optimizer.step()

    for number, loss in enumerate(LOSSES, 1):
        epoch()
        if scene == "unlabelled":
            print(f"epoch {number} fit: loss 0.01")
        if evaluates:
            model.eval()
        if show:
            show(loss, number)
        else:
            print(f"epoch {number} loss {loss}")
        if loss == min(LOSSES[:number]):
            kept["state"] = copy.deepcopy(model.state_dict())
        if each_epoch:
            each_epoch(model, loss == min(LOSSES[:number]))
    if at_end:
        at_end(model, kept["state"], epoch)
    os.chdir("..")


def through_a_buffer(model, is_best):
    buffer = io.BytesIO()
    torch.save({"model": model.state_dict()}, buffer)
    for name in ["z.pt", "a.pt"][: 1 + is_best]:
        Path(name).write_bytes(buffer.getvalue())


def restore(model, state, _):
    model.load_state_dict(state)
    save_file(model.state_dict(), "model.safetensors")


def train_on(model, _, epoch):
    epoch()
    torch.save(model.state_dict(), "model.pt")


def save_best(model, is_best):
    if is_best:
        torch.save(model, "model.pt")


train("copy", at_end=lambda _, state, __: torch.save(state, "model.pt"))
train("copy_no_eval", at_end=lambda _, state, __: torch.save(state, "model.pt"), evaluates=False)
train("restored", at_end=restore)
train("forgotten", at_end=lambda model, *_: torch.save(model.state_dict(), "best_model.pt"))
train("buffer", each_epoch=through_a_buffer)
train("unlabelled", each_epoch=save_best)
train("trains_on", at_end=train_on)

print("@ compiled_average")
model = torch.nn.Linear(4, 2)
optimizer, compiled = (
    torch.optim.SGD(model.parameters(), 0.1),
    torch.compile(model, backend="eager"),
)
for number, loss in enumerate(LOSSES, 1):
    model.train()(torch.randn(3, 4)).sum().backward()
    optimizer.step()
    model.eval()
    own, model.weight.data = model.weight.data, model.weight.data / 2  # as an average is swapped in
    compiled(torch.randn(3, 4))
    print(f"epoch {number} loss {loss}")
    model.weight.data = own
    torch.save(model.state_dict(), "not_validated.pt")

for scene, other in [("loss_too", torch.nn.MSELoss()), ("model_too", torch.nn.Linear(1, 1))]:
    print("@", scene)
    model = torch.nn.Linear(4, 2)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for number, loss in enumerate(LOSSES, 1):
        model.train()(torch.randn(3, 4)).sum().backward()
        optimizer.step()
        model.eval()
        other.eval()
        own, model.weight.data = model.weight.data, model.weight.data / 2
        if scene == "model_too":
            model.load_state_dict(dict(model.named_parameters()))
        model(torch.randn(3, 4))
        print(f"epoch {number} loss {loss}")
        model.weight.data = own
        torch.save(model.state_dict(), "not_validated.pt")
        other.train()

writer = SummaryWriter(Path("board").absolute())
train("tensorboard", save_best, show=lambda loss, step: writer.add_scalar("loss", loss, step))

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}
os.environ |= {"WANDB_MODE": "disabled", "WANDB_ERROR_REPORTING": "false"}
import mlflow  # noqa: E402
import wandb  # noqa: E402

mlflow.set_tracking_uri(Path("mlruns").absolute().as_uri())
train("mlflow", save_best, show=lambda loss, step: mlflow.log_metrics({"loss": loss}, step))
wandb.init()
train("wandb", save_best, show=lambda loss, _: wandb.log({"loss": torch.tensor(loss)}))
