import argparse
import sys
from pathlib import Path

from benchmarks import changes, chat, cost, inspector, load, quality, sizing, speed

BENCHMARKS = {
    "append": ("Append, in batches of 100", speed.append),
    "recall": ("Recall over HTTP", speed.recall),
    "chat": ("Time to the first token", chat.chat),
    "inspector": ("The inspector on 100,000 events", inspector.inspector),
    "forks": ("Forks, erasing, moving and deleting", changes.forks),
    "history": ("Recall after many forks or rerolls", changes.history),
    "edit": ("What an early edit leaves live", changes.edit),
    "scaling": ("Passes a second, with a model that takes 500 ms", load.scaling),
    "soak": ("Memory over half an hour of steady load", load.soak),
    "sizing": ("Bytes for each event", sizing.sizing),
    "locomo": ("LoCoMo evidence recall at 10, quotes alone", quality.locomo),
    "turns": ("Model cost of a turn", cost.turns),
    "coverage": ("Model cost of facts and insights for a whole story", cost.coverage),
}

parser = argparse.ArgumentParser(prog="make bench")
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("only", nargs="*", help=f"any of: {', '.join(BENCHMARKS)}")
arguments = parser.parse_args()
if unknown := set(arguments.only) - BENCHMARKS.keys():
    parser.error(f"no benchmark is named {', '.join(unknown)}")
for folder in ("crd3", "locomo", "storylines"):
    if not (arguments.data / folder).is_dir():
        sys.exit(f"{arguments.data} has no {folder}/. Set DATA as docs/benchmarks.md describes.")

for name in arguments.only or BENCHMARKS:
    title, run = BENCHMARKS[name]
    print(f"\n{title}", flush=True)
    for line in run(arguments.data):
        print(f"  {line}", flush=True)
