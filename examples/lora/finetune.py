"""Fine-tune a small pretrained text model with LoRA to tell praise from blame, negations included.

An ordinary script with no parser: its values stand in the code, and it knows nothing of autoft.
The validation sentences use adjectives that no training sentence has.
"""

import random

from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    set_seed,
)

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
GOOD = "good great lovely superb pleasant excellent wonderful charming fine brilliant nice cheery"
BAD = "bad awful dull dreadful nasty terrible horrible boring poor lousy miserable tedious"
THINGS = ["film", "meal", "hotel", "concert", "book", "trip", "lecture", "service"]
PATTERNS = {"The {} was {}.": False, "What a {1} {0}!": False}
PATTERNS |= {"The {} was not {}.": True, "Nobody would call the {} {}.": True}


def make_dataset(tokenizer, adjectives: slice) -> list[dict]:
    draw = random.Random(0)
    return [
        {**tokenizer(pattern.format(thing, word)), "label": int(is_praise != negates)}
        for is_praise, words in ((True, GOOD), (False, BAD))
        for word in words.split()[adjectives]
        for pattern, negates in PATTERNS.items()
        for thing in draw.sample(THINGS, 3)
    ]


def compute_metrics(prediction) -> dict[str, float]:
    return {"accuracy": (prediction.predictions.argmax(-1) == prediction.label_ids).mean().item()}


set_seed(0)
tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = get_peft_model(
    AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=2),
    LoraConfig(task_type="SEQ_CLS", r=8, lora_alpha=16, target_modules=["query", "value"]),
)
trainer = Trainer(
    model=model,
    args=TrainingArguments(
        output_dir="checkpoints",
        learning_rate=5e-4,
        per_device_train_batch_size=16,
        num_train_epochs=4,
        eval_strategy="epoch",
        save_strategy="no",
    ),
    train_dataset=make_dataset(tokenizer, slice(6)),
    eval_dataset=make_dataset(tokenizer, slice(6, None)),
    processing_class=tokenizer,
    compute_metrics=compute_metrics,
)
trainer.train()
trainer.save_model("adapter")
