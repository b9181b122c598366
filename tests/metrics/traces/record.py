"""Keeps a real trial's output and events, in their order, as a test of the reader.

python tests/metrics/traces/record.py OUTPUT_DIR TRIAL NAME

Check the first line by hand: it holds what this autoft decided, and what the test will expect.
"""

import json
import re
import sys
from pathlib import Path

from autoft.storage.journal import read_record

if __name__ == "__main__":
    out, number, name = Path(sys.argv[1]).resolve(), int(sys.argv[2]), sys.argv[3]
    record = read_record(out)
    trial = record.history.trials[number]
    log = (out / trial.folder / "log.txt").read_bytes()
    head, *events = map(json.loads, (out / trial.folder / "events.jsonl").read_bytes().splitlines())
    expected = {"score": trial.score, "evidence": record.observed[number].model}
    lines = [{"metric": record.metric, "mode": record.history.mode, **expected, **head}]
    at = lines[0].pop("first_byte")
    for event in [*events, {"event": "value", "at": len(log)}]:
        text, at = log[at : event["at"]].decode(errors="replace"), event.pop("at")
        lines.append(event | {"text": text} if text else event)
    text = "".join(json.dumps(line) + "\n" for line in lines)
    text = re.sub(r"/[^\s\"']*/site-packages|/tmp/autoft-\w+", "/elsewhere", text)
    Path(__file__).with_name(f"{name}.jsonl").write_text(text.replace(str(out.parent), "/project"))
