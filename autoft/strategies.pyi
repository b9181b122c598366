from strategies import *  # noqa: F403
