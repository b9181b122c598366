"""Scores a saved model on data that the training has not seen."""

import argparse
import json
from pathlib import Path

import task

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", type=Path, required=True, help="the folder with model.json")
parser.add_argument("--split", choices=["dev", "test"], default="dev")
args = parser.parse_args()

weights = json.loads((args.model / "model.json").read_text())
data = task.examples(400, seed=1 if args.split == "dev" else 2)
right = sum(round(task.predict(weights, x)) == y for x, y in data)
print(f"accuracy {right / len(data):.4f}")
