"""For tests that start a large framework: the garbage collector takes 40% of its import time."""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
