"""A tiny language model that overfits, so its best checkpoint is not its last."""

# ruff: noqa: E402  # the parser comes first, so that finding its options is quick
import argparse
import os

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--output_dir", default="runs")
parser.add_argument("--score")
args, way = parser.parse_args(), os.environ["WAY"]

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

torch.manual_seed(0)
sizes = dict(hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=2)
model = AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=32, **sizes))
train, valid = torch.randint(3, 12, (16, 8)), torch.randint(3, 12, (8, 8))

if args.score:
    if way == "adapter":
        from peft import PeftModel

        models = [PeftModel.from_pretrained(model, args.score)]
        models.append(AutoModelForCausalLM.from_pretrained(f"{args.score}/merged"))
    else:
        models = [AutoModelForCausalLM.from_pretrained(args.score)]
    for loaded in models:
        print("again", loaded.eval()(valid, labels=valid).loss.item())
    raise SystemExit

from transformers import Trainer, TrainingArguments

if way == "adapter":
    from peft import LoraConfig, get_peft_model

    model = get_peft_model(model, LoraConfig(target_modules="all-linear", task_type="CAUSAL_LM"))
settings = TrainingArguments(
    args.output_dir,
    learning_rate=args.lr,
    num_train_epochs=8,
    eval_strategy="epoch",
    save_strategy="epoch",
    load_best_model_at_end=way != "whole",
    use_cpu=True,
    report_to=[],
)
train_rows, valid_rows = ([{"input_ids": x, "labels": x} for x in rows] for rows in (train, valid))
Trainer(model, settings, train_dataset=train_rows, eval_dataset=valid_rows).train()
if way == "sharded":
    model.save_pretrained(args.output_dir, max_shard_size="30KB")
if way == "adapter":
    model.save_pretrained(args.output_dir)
    model.merge_and_unload().save_pretrained(f"{args.output_dir}/merged")
