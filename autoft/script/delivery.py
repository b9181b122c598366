"""How a configuration reaches the script: its command line, variables, config file and code."""

from pathlib import Path

from autoft.core.recipe import BEST_NOTEBOOK, BEST_PATCH, BEST_WANDB, Recipe
from autoft.core.space import Params
from autoft.script import notebook
from autoft.script.editing import as_patch, edited_files
from autoft.script.routes import ROUTES, Delivery, config_text, wandb_text
from autoft.storage.atomic import write_text


def deliver(recipe: Recipe, values: Params, trial_dir: Path, config_in_copy: bool) -> Delivery:
    delivery = Delivery(trial_dir, config_in_copy=config_in_copy)
    for route in ROUTES:
        route.apply(recipe, values, delivery)
    return delivery


def write_best_config(recipe: Recipe, params: Params, output_dir: Path) -> None:
    """Writes `recipe.best_files`, from which the winner can be trained again."""
    values = recipe.retrain_values(params, str(output_dir))

    def write(name: str, text: str, encoding: str = "utf-8") -> None:
        write_text(output_dir / name, text, encoding, private=True)  # code may hold a token

    if recipe.config_file:
        write(recipe.best_config(""), config_text(recipe, values))
    if recipe.sets("wandb"):
        write(BEST_WANDB, wandb_text(recipe, values) or "{}\n")
    edits = edited_files(recipe, values, tidy=True)
    if recipe.config_in_place:
        edits[recipe.config_in_place] = config_text(recipe, values).encode()
    if recipe.notebook:
        script = edits.pop(recipe.notebook_file).decode()
        old = recipe.source(recipe.notebook_file).decode()
        write(f"{BEST_NOTEBOOK}.py", script)
        write(f"{BEST_NOTEBOOK}.ipynb", notebook.with_edits(recipe.notebook, old, script))
    if recipe.patched_files:
        write(BEST_PATCH, as_patch(recipe, edits).decode("latin-1"), "latin-1")
