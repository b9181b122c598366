"""Generate with an adapter, and print the share of answers that are exactly right."""

import argparse

import torch
from peft import PeftModel
from questions import questions
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--adapter", required=True)
parser.add_argument("--split", default="val", choices=["val", "test"])
args = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(MODEL), args.adapter)
pairs = questions(args.split)
prompts, answers = (torch.tensor(tokenizer(list(x)).input_ids) for x in zip(*pairs, strict=True))
written = model.generate(input_ids=prompts, max_new_tokens=answers.shape[1], do_sample=False)
print("exact_match", (written[:, prompts.shape[1] :] == answers).all(1).float().mean().item())
