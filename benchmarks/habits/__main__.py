"""python -m benchmarks.habits [COUNT [FIRST_SEED]]"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.habits.judge import judge
from benchmarks.habits.scripts import make


def main(count: int = 300, first_seed: int = 0) -> int:
    verdicts: Counter[str] = Counter()
    for seed in range(first_seed, first_seed + count):
        project = make(seed)
        with tempfile.TemporaryDirectory() as folder:
            verdict, why = judge(project, Path(folder))
        verdicts[verdict] += 1
        if verdict != "right":
            print(f"{verdict}: seed {seed}, {project.habits}\n    {why[-400:]}", flush=True)
    print(", ".join(f"{verdicts[name]} {name}" for name in ("right", "refused", "wrong")))
    return int(verdicts["wrong"] > 0)


sys.exit(main(*map(int, sys.argv[1:])))
