import sys

import torch
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
    set_seed,
)

# isort: split
# Last, since only the imports before a module of the user's are done ahead of a trial.
import points


def dataset(count, seed):
    x, y = points.make(count, seed)
    ids = torch.tensor(x * 2 + 8).round().clamp(0, 15).long()
    return [{"input_ids": row, "labels": int(label)} for row, label in zip(ids, y, strict=True)]


def compute_metrics(prediction):
    points.pause()
    return {"accuracy": (prediction.predictions.argmax(-1) == prediction.label_ids).mean().item()}


def main():
    parser = HfArgumentParser(TrainingArguments)
    if len(sys.argv) == 2 and sys.argv[1].endswith(".json"):
        (args,) = parser.parse_json_file(sys.argv[1])
    else:
        (args,) = parser.parse_args_into_dataclasses()
    set_seed(args.seed)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    trainer = Trainer(
        model=BertForSequenceClassification(
            BertConfig(vocab_size=16, num_hidden_layers=1, **sizes)
        ),
        args=args,
        train_dataset=dataset(128, 0),
        eval_dataset=dataset(97, 1) if args.do_eval else None,
        compute_metrics=compute_metrics,
    )
    if args.do_train:
        trainer.train()
        trainer.save_model()
        trainer.save_state()
    if args.do_eval:
        metrics = trainer.evaluate()
        trainer.log_metrics("eval", metrics)
        trainer.save_metrics("eval", metrics)


if __name__ == "__main__":
    main()
