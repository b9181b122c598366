"""Data for the scripts beside it: is the sum of eight numbers above zero?"""

import time

import numpy as np


def make(count, seed):
    x = np.random.default_rng(seed).normal(size=(count, 8)).astype("float32")
    return x, (x.sum(axis=1) > 0).astype("int64")


def pause():
    """Makes an epoch long enough for a stop to arrive before the training ends."""
    time.sleep(0.25)
