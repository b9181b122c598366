"""Fine-tune distilgpt2 with LoRA. It shows only a loss; eval.py gives the exact match."""

import argparse

import torch
from peft import LoraConfig, get_peft_model
from questions import questions
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=3e-4)
parser.add_argument("--rank", type=int, default=8)
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--data", default="train", choices=["train", "all"])
parser.add_argument("--output_dir", default="adapter")
args = parser.parse_args()

torch.manual_seed(0)
tokenizer = AutoTokenizer.from_pretrained(MODEL)
config = LoraConfig(r=args.rank, lora_alpha=2 * args.rank, fan_in_fan_out=True)
model = get_peft_model(AutoModelForCausalLM.from_pretrained(MODEL), config)
optimizer = torch.optim.AdamW(model.parameters(), args.lr)


def loss_of(pairs: list[tuple[str, str]]) -> torch.Tensor:
    """Of the answers alone. All prompts have the same length, and so have all answers."""
    prompts, answers = (
        torch.tensor(tokenizer(list(x)).input_ids) for x in zip(*pairs, strict=True)
    )
    words = torch.cat([prompts, answers], 1)
    logits = model(input_ids=words[:, :-1], logits_to_keep=answers.shape[1]).logits
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), answers.flatten())


data = questions(args.data)
for epoch in range(1, args.epochs + 1):
    model.train()
    for start in range(0, len(data), 8):
        optimizer.zero_grad()
        loss_of(data[start : start + 8]).backward()
        optimizer.step()
    if args.data == "train":
        model.eval()
        with torch.no_grad():
            print(f"epoch {epoch}/{args.epochs} val_loss {loss_of(questions('val')):.4f}")
model.save_pretrained(args.output_dir)
