from evaluators import *  # noqa: F403
