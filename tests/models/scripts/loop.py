"""A loop of one's own, which saves each epoch's weights."""

# ruff: noqa: E402  # the parser comes first, so that finding its options is quick
import argparse
import glob
import os
import subprocess
import sys

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--score")
parser.add_argument("--name", default="again")
args, way = parser.parse_args(), os.environ["WAY"]

import torch

torch.manual_seed(0)
dtype = torch.bfloat16 if way == "bfloat16" else torch.float32
model = torch.nn.Linear(256, 256).to(dtype)
train, valid = torch.randn(2, 16, 256, dtype=dtype)


def validate(name):
    model.eval()
    plain = model.weight.data
    if way == "swapped" and not args.score:  # as for an average of the weights
        model.weight.data = plain / 2
        torch.save(model.state_dict(), f"averaged{epoch}.pt")
    print(name, (model(valid) - valid).float().pow(2).mean().item())
    model.weight.data = plain


if args.score:
    (file,) = glob.glob(f"{args.score}/*.pt")
    model.load_state_dict(torch.load(file))
    validate(args.name)
    raise SystemExit

# In bfloat16, so small a rate changes only a few of the weights.
optimizer = torch.optim.Adam(model.parameters(), args.lr * (2e-5 if way == "bfloat16" else 0.1))
for epoch in range(1, 6):
    optimizer.zero_grad()
    (model.train()(train) - train).pow(2).mean().backward()
    optimizer.step()
    if way != "second program":
        validate(f"epoch {epoch} eval_loss")
        saved = {name: x.half() if way == "half" else x for name, x in model.state_dict().items()}
        torch.save(saved, f"epoch{epoch}.pt")
if way == "second program":
    torch.save(model.state_dict(), "net.pt")
    subprocess.run([sys.executable, __file__, "--score=.", "--name=eval_loss"], check=True)
