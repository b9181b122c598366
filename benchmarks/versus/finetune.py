"""Fine-tune the first two layers of MiniLM to tell a WordNet noun's category from its definition.

An ordinary Trainer script. $WORDNET is the path of WordNet 3.0's `data.noun`, and $MINILM may
name a local copy of the model.
"""

import os
import random
from dataclasses import dataclass
from pathlib import Path

from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
)

MODEL = os.environ.get("MINILM", "sentence-transformers/all-MiniLM-L6-v2")
CATEGORIES = range(3, 29)  # WordNet's lexicographer files for nouns
TRAINING, VALIDATION = 12_000, 2000  # examples


@dataclass
class Arguments(TrainingArguments):
    per_device_eval_batch_size: int = 500
    per_device_train_batch_size: int = 32
    num_train_epochs: float = 2
    eval_strategy: str = "steps"
    eval_steps: float = 0.1
    save_strategy: str = "no"
    disable_tqdm: bool = True


def load_examples(tokenizer) -> list[dict]:
    lines = Path(os.environ["WORDNET"]).read_text().splitlines()
    entries = [line for line in lines if not line.startswith(" ")]  # the rest is the licence
    examples = []
    for entry in random.Random(0).sample(entries, TRAINING + VALIDATION):
        definition = entry.partition("| ")[2].partition(";")[0]
        tokens = tokenizer(definition, truncation=True, max_length=20)
        examples.append({**tokens, "label": CATEGORIES.index(int(entry.split()[1]))})
    return examples


def make_model():
    model = AutoModelForSequenceClassification.from_pretrained(
        MODEL, num_labels=len(CATEGORIES), num_hidden_layers=2, dtype="float32"
    )
    model.bert.embeddings.requires_grad_(False)
    return model


def compute_metrics(prediction) -> dict[str, float]:
    return {"accuracy": (prediction.predictions.argmax(-1) == prediction.label_ids).mean().item()}


def make_trainer(args: Arguments) -> Trainer:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    examples = load_examples(tokenizer)
    return Trainer(
        model_init=make_model,
        args=args,
        train_dataset=examples[:TRAINING],
        eval_dataset=examples[TRAINING:],
        processing_class=tokenizer,
        compute_metrics=compute_metrics,
    )


if __name__ == "__main__":
    trainer = make_trainer(*HfArgumentParser(Arguments).parse_args_into_dataclasses())
    trainer.train()
    trainer.save_model()
