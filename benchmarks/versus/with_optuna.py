"""`Trainer.hyperparameter_search` on Optuna, until it is ended. Appends each result to a file.

python with_optuna.py default|asha SEED FOLDER
"""

import sys
import time
from pathlib import Path

import optuna
import yaml
from finetune import Arguments, make_trainer
from transformers import TrainerCallback

SPACE = yaml.safe_load(Path(__file__).with_name("params.yaml").read_text())["param_list"]
VALIDATIONS = 10


def suggest(trial: optuna.Trial) -> dict:
    values = {}
    for param in SPACE:
        name = param["name"]
        if param["type"] == "choice":
            values[name] = trial.suggest_categorical(name, param["values"])
        else:
            low, high = param["greater_than"], param["lower_than"]
            values[name] = trial.suggest_float(name, low, high, log=param["scale"] == "log")
    return values


class Results(TrainerCallback):
    def __init__(self, file: Path) -> None:
        self._file = file

    def on_evaluate(self, args, state, control, metrics, **kwargs):
        if state.global_step == state.max_steps:
            with self._file.open("a") as file:
                print(time.time(), metrics["eval_accuracy"], file=file)


class ByValidation(optuna.pruners.SuccessiveHalvingPruner):
    """ASHA with rungs at the first, the third and the ninth validation.

    The Trainer reports steps, whose number depends on the batch size. Rungs in steps would
    compare trials at different shares of their training.
    """

    def prune(self, study, trial):
        trial = study.get_trials(deepcopy=True)[trial.number]
        trial.intermediate_values = dict(enumerate(trial.intermediate_values.values(), 1))
        return len(trial.intermediate_values) < VALIDATIONS and super().prune(study, trial)


def main(pruner: str, seed: str, folder: str) -> None:
    study = {
        "study_name": "versus",
        "storage": optuna.storages.InMemoryStorage(),
        "direction": "maximize",
        "sampler": optuna.samplers.TPESampler(seed=int(seed)),
        "pruner": ByValidation(min_resource=1, reduction_factor=3) if pruner == "asha" else None,
    }
    optuna.create_study(**study).enqueue_trial({p["name"]: p["init_value"] for p in SPACE})
    trainer = make_trainer(Arguments(output_dir=folder))
    trainer.add_callback(Results(Path(folder, "results")))
    trainer.hyperparameter_search(
        suggest,
        lambda metrics: metrics["eval_accuracy"],
        n_trials=10_000,
        backend="optuna",
        load_if_exists=True,
        **study,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
