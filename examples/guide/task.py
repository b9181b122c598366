"""A small classifier on made-up data. It needs only the standard library."""

import math
import random

FEATURES = 12
Examples = list[tuple[list[float], int]]


def examples(count: int, seed: int) -> Examples:
    """Points with a noisy label that depends on their first two features."""
    rng = random.Random(seed)
    points = [[rng.gauss(0, 1) for _ in range(FEATURES)] for _ in range(count)]
    return [(x, int(x[0] - x[1] + rng.gauss(0, 0.5) > 0)) for x in points]


def predict(weights: list[float], x: list[float]) -> float:
    logit = sum(weight * value for weight, value in zip(weights, x, strict=True))
    return (1 + math.tanh(logit / 2)) / 2


def loss(weights: list[float], data: Examples) -> float:
    chances = [predict(weights, x) if y else 1 - predict(weights, x) for x, y in data]
    return -sum(math.log(max(chance, 1e-12)) for chance in chances) / len(data)


def train_epoch(weights: list[float], data: Examples, lr: float, batch_size: int) -> list[float]:
    """The weights after one pass of gradient descent."""
    for first in range(0, len(data), batch_size):
        batch = data[first : first + batch_size]
        errors = [(predict(weights, x) - y, x) for x, y in batch]
        gradient = [sum(error * x[i] for error, x in errors) / len(batch) for i in range(FEATURES)]
        weights = [weight - lr * slope for weight, slope in zip(weights, gradient, strict=True)]
    return weights
