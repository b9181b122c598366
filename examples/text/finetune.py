"""Fine-tune a small pretrained text model to tell what a sentence is about.

An ordinary Hugging Face script, which knows nothing of autoft. Its validation sentences are about
things that no training sentence names, so the score rests on what the model knew before.

Train:                 python finetune.py --output_dir model --do_train --do_eval
Score a saved model:   python finetune.py --output_dir eval --do_eval --model_name_or_path FOLDER
"""

import random
from dataclasses import dataclass

from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
    set_seed,
)

TOPICS = {
    "animal": "otter sparrow camel beetle salmon wolf lizard goat falcon crab moose frog "
    "badger pigeon zebra moth trout fox cobra donkey owl squid bison toad",
    "food": "pancake soup cheese noodle pastry sausage salad pudding curry bread omelette jam "
    "waffle stew butter dumpling biscuit bacon porridge custard pizza rice sandwich honey",
    "tool": "hammer chisel wrench shovel drill saw clamp rake ladder axe screwdriver knife "
    "mallet pliers spanner trowel lathe scissors vise hoe crowbar hatchet grinder needle",
    "clothing": "jacket scarf sandal glove skirt helmet sweater sock vest robe belt apron "
    "coat shawl boot mitten blouse cap cardigan stocking shirt gown tie uniform",
    "vehicle": "tractor ferry bicycle tram van glider canoe taxi truck scooter yacht sled "
    "bulldozer barge motorcycle train lorry helicopter kayak bus wagon jeep ship rocket",
    "instrument": "violin trumpet drum flute piano banjo harp oboe tuba guitar accordion gong "
    "cello trombone cymbal clarinet organ mandolin lute bassoon horn ukulele harmonica xylophone",
}
PATTERNS = [
    "My neighbour keeps talking about the {}.",
    "There was a picture of the {} in the morning paper.",
    "Nobody at the station had noticed the {}.",
    "She wrote two pages on the {} for school.",
    "We argued about the {} all the way home.",
    "The {} was the first thing that he asked about.",
]


@dataclass
class Arguments(TrainingArguments):
    model_name_or_path: str = "sentence-transformers/all-MiniLM-L6-v2"
    per_device_train_batch_size: int = 16
    per_device_eval_batch_size: int = 64
    num_train_epochs: float = 4
    save_strategy: str = "no"


def make_dataset(tokenizer, words: slice) -> list[dict]:
    draw = random.Random(0)
    return [
        {**tokenizer(pattern.format(word)), "label": label}
        for label, topic in enumerate(TOPICS.values())
        for word in topic.split()[words]
        for pattern in draw.sample(PATTERNS, 2)
    ]


def compute_metrics(prediction) -> dict[str, float]:
    return {"accuracy": (prediction.predictions.argmax(-1) == prediction.label_ids).mean().item()}


def main() -> None:
    (args,) = HfArgumentParser(Arguments).parse_args_into_dataclasses()
    set_seed(args.seed)
    tokenizer = AutoTokenizer.from_pretrained(args.model_name_or_path)
    trainer = Trainer(
        model=AutoModelForSequenceClassification.from_pretrained(
            args.model_name_or_path, id2label=dict(enumerate(TOPICS))
        ),
        args=args,
        train_dataset=make_dataset(tokenizer, slice(8)),
        eval_dataset=make_dataset(tokenizer, slice(8, None)),
        processing_class=tokenizer,
        compute_metrics=compute_metrics,
    )
    if args.do_train:
        trainer.train()
        trainer.save_model()
    if args.do_eval:
        metrics = trainer.evaluate()
        trainer.log_metrics("eval", metrics)
        trainer.save_metrics("eval", metrics)


if __name__ == "__main__":
    main()
