"""A made-up task for a language model: write a date in another form."""

import random

MONTHS = ["January", "February", "March", "April", "May", "June", "July", "August", "September"]
SPLITS = {"train": slice(0, 96), "val": slice(96, 128), "test": slice(128, 160), "all": slice(160)}


def questions(split: str) -> list[tuple[str, str]]:
    dates = [(d, m, y) for d in range(10, 29) for m in range(9) for y in range(1990, 2020)]
    return [
        (f"{MONTHS[month]} {day}, {year} =", f" {year}/0{month + 1}/{day}")
        for day, month, year in random.Random(0).sample(dates, 160)[SPLITS[split]]
    ]
