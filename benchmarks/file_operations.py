"""Random file operations in a trial, against the same ones in a full copy of the user's files.

    python -m benchmarks.file_operations --sequences 10000 [--no_guard]

A sequence is right if every step gives the same result, and the user's files stay as they were.
It counts as refused from the first step at which autoft says that it will not do it.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

from autoft.isolation.project import Project
from autoft.isolation.workdir import WorkDir
from autoft.processes.environment import with_runtime
from autoft.processes.tree import run_briefly
from autoft.storage import checkpoints

FILES = [
    *("project/top.bin", "project/data/a.jpg", "project/data/cat/1.jpg", "project/ck/best.pt"),
    *("project/data/cat/1/2/3/4/5/6.jpg", "beside/model.pt", "beside/set/rows", "tmp/staged/rows"),
]
LINKS = {
    "project/near": "data/cat",
    "project/far": "{base}/beside/set",
    "project/latest": "ck/best.pt",
    "beside/back": "../project/ck",
}
NAMES = {
    "project": [
        *("top.bin", "data", "data/a.jpg", "data/cat", "data/cat/1.jpg", "ck", "ck/best.pt", "new"),
        *(
            "ck/new",
            "new/new",
            "near",
            "near/1.jpg",
            "near/new",
            "near/../a.jpg",
            "far",
            "far/rows",
        ),
        *("far/new", "latest", "data/", "near/"),
    ],
    "beside": ["model.pt", "set", "set/rows", "new", "set/new", "back", "back/best.pt", "new/new"],
    "tmp": ["staged", "staged/rows", "new", "staged/new", "new/new"],
}
WAYS = {
    "project": ["", "", "{base}/project/", "../project/"],
    "beside": ["../beside/", "{base}/beside/"],
    "tmp": ["{base}/tmp/", "{tmp}/"],
}
PYTHON = [
    "open(a).read()",
    "open(a, 'w').write('new')",
    "open(a, 'a').write('more')",
    "open(a, 'r+b').write(b'x')",
    "open(a, 'x').close()",
    "os.write(os.open(a, os.O_WRONLY | os.O_CREAT), b'fd')",
    "os.truncate(a, 1)",
    "os.remove(a)",
    "os.rmdir(a)",
    "shutil.rmtree(a)",
    "os.makedirs(a, exist_ok=True)",
    "os.replace(a, b)",
    "is_in(b, a) or bool(shutil.move(a, b))",
    "bool(shutil.copy2(a, b))",
    "os.path.isdir(b) or not is_in(b, a) and bool(shutil.copytree(a, b, symlinks=True))",
    "os.path.islink(a) or (os.link(a, b), open(b, 'a').write('linked'))",
    "os.symlink(os.path.abspath(a), b)",
    "os.chmod(a, 0o750)",
    "os.fchmod(os.open(a, os.O_RDONLY), 0o770)",
    "(os.utime(a, (5, 5)), os.stat(a).st_mtime)",
    "Path(a).resolve().write_text('resolved')",
    "(os.chdir(a), open('inside', 'w').close(), sorted(os.listdir()))",
    "[test(a) for test in (os.path.islink, os.path.isdir, os.path.isfile)]",
    "sorted(str(path.relative_to(a)) for path in Path(a).rglob('*'))",
]
SHELL = [
    'cat "$a"',
    'echo new > "$a"',
    'echo more >> "$a"',
    'rm -rf "$a"',
    'mkdir -p "$a"',
    'mv "$a" "$b"',
    'cp -r "$a" "$b"',
    'cp -a "$a" "$b"',
    'ln -s "$(realpath -ms "$a")" "$b"',
    'sed -i s/e/E/ "$a"',
    'chmod -R g+w "$a"',
    'find "$a" -printf "%P %y\\n" | sort',
    'find "$a" -type f -delete',
    'cd "$a" && touch inside && ls -AF',
    'mkdir -p "$TMPDIR/x" && tar cf - -C "$a" . | tar xf - -C "$TMPDIR/x"',
    'rsync -a --delete "$a/" "$b"',
    'test -L "$a"',
]
RUNNER = """
import json, os, shutil, stat, subprocess, sys, tempfile
from pathlib import Path
base, home, results = sys.argv[1], os.getcwd(), []
def is_in(path, folder):
    real = Path(path).resolve()
    return os.path.exists(folder) and any(
        above.exists() and above.samefile(folder) for above in (real, *real.parents)
    )
def contents(path):
    name, mode = path[len(base) + 1 :], os.lstat(path).st_mode
    if name != "tmp":  # the trial has its own
        yield name, [oct(mode), stat.S_ISREG(mode) and open(path).read()]
    for name in os.listdir(path) if stat.S_ISDIR(mode) else []:
        yield from contents(f"{path}/{name}")
for language, step, *paths in json.loads(sys.argv[2]):
    a, b = (path.format(base=base, tmp=tempfile.gettempdir()) for path in paths)
    try:
        if language == "python":
            result = eval(step)
        elif "$b" in step and (is_in(b, a) or is_in(a, b)):
            result = "into itself, which ends by the order of the entries"
        else:
            command = step.replace("$a", a).replace("$b", b)
            done = subprocess.run(command, shell=True, stdout=-1, stderr=-3, text=True)
            result = [done.returncode > 0, done.stdout]
    except (OSError, RuntimeError) as error:  # pathlib raises the second at a loop of links
        result = "refused" if "autoft:" in str(error) else "failed"
    results.append(result)
    print("step", file=sys.stderr, flush=True)
    os.chdir(home)
files = dict(pair for top in ("project", "beside", "tmp") for pair in contents(f"{base}/{top}"))
print(json.dumps([*results, files]))
"""
Step = tuple[str, str, str, str]


def make_steps(seed: int) -> list[Step]:
    chance = random.Random(seed)

    def path() -> str:
        top = chance.choice(["project", "project", "beside", "tmp"])
        return chance.choice(WAYS[top]) + chance.choice(NAMES[top])

    steps, recent = [], [path(), path()]
    for _ in range(chance.randint(3, 10)):
        language, forms = chance.choice([("python", PYTHON), ("shell", SHELL)])
        recent = [chance.choice([path(), path(), chance.choice(recent)]) for _ in "ab"]
        steps.append((language, chance.choice(forms), recent[0], recent[1]))
    return steps


def make_tree(base: Path) -> Path:
    for name in FILES:
        (base / name).parent.mkdir(parents=True, exist_ok=True)
        (base / name).write_text(name)
    for name, target in LINKS.items():
        (base / name).symlink_to(target.format(base=base))
    return base


def snapshot(base: Path) -> dict[Path, object]:
    found: dict[Path, object] = {}
    for path in base.rglob("*"):
        status = path.lstat()
        is_file = path.is_file() and not path.is_symlink()
        found[path] = status.st_mode, is_file and (status.st_mtime_ns, path.read_bytes())
    return found


def differences(one: dict[str, object], other: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in one.items() if other.get(name) != value}


def judge(steps: list[Step], scratch: Path, guarded: bool = True) -> str:
    """Returns "right" or "refused". Anything else describes a fault."""
    # Deep, so that a link with ".." in it stays in the scratch folder wherever it is moved.
    alone, users = make_tree(scratch / "alone/1/2/3"), make_tree(scratch / "users/1/2/3")
    for base in [] if guarded else [alone, users]:
        (base / "project/far").unlink()  # the whole search would be refused
    before, out = snapshot(scratch / "users"), scratch / "out"
    out.mkdir()
    expected = json.loads(
        subprocess.run(
            [sys.executable, "-Sc", RUNNER, alone, json.dumps(steps)],
            cwd=alone / "project",
            env=os.environ | {"TMPDIR": str(alone / "tmp")},
            capture_output=True,
            check=True,
        ).stdout
    )
    with mock.patch.object(tempfile, "tempdir", str(users / "tmp")):
        project = Project(str(users / "project"), None, [out], guarded=guarded)
        work = WorkDir(project, out / ".work/0").create()
        command = [sys.executable, "-c", RUNNER, str(users), json.dumps(steps)]
        env = with_runtime(os.environ) | work.variables
        status, stdout, stderr = run_briefly(command, cwd=work.cwd, env=env, seconds=120)
        work.remove()
    if snapshot(scratch / "users") != before:
        return "the user's files were changed"
    if status != 0:
        return f"the trial failed: {stderr.decode()[-300:]!r}"
    results = json.loads(next(line for line in stdout.split(b"\n") if line.startswith(b"[")))
    messages = stderr.decode().split("step\n")
    for step, result, wanted, said in zip(
        [*steps, "the end"], results, expected, messages, strict=True
    ):
        if result != wanted:
            if step == "the end":
                result, wanted = differences(result, wanted), differences(wanted, result)
            is_refused = result == "refused" or "autoft:" in said
            return "refused" if is_refused else f"{step} gave {result}, and alone {wanted}"
    return "right"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sequences", type=int, default=1000)
    parser.add_argument("--first_seed", type=int, default=0)
    parser.add_argument("--no_guard", action="store_true", help="as on macOS or in gVisor")
    args = parser.parse_args()
    counts: Counter[str] = Counter()
    for seed in range(args.first_seed, args.first_seed + args.sequences):
        scratch = Path(tempfile.mkdtemp(prefix="file-operations-")).resolve()
        verdict = judge(make_steps(seed), scratch, guarded=not args.no_guard)
        checkpoints.remove(scratch, within=scratch.parent)
        counts[verdict if verdict in ("right", "refused") else "wrong"] += 1
        if verdict not in ("right", "refused"):
            print(f"seed {seed}: {verdict[:500]}", flush=True)
        if counts.total() % 500 == 0 or counts.total() == args.sequences:
            names = ("right", "refused", "wrong")
            print(", ".join(f"{counts[name]} {name}" for name in names), flush=True)
    sys.exit(counts["wrong"] > 0)


if __name__ == "__main__":
    main()
