import argparse
import sys

from benchmarks.chaos.run import chaos

parser = argparse.ArgumentParser("make chaos")
parser.add_argument("--stories", type=int, default=200)
parser.add_argument("--events", type=int, default=50_000)
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()

wrong = chaos(arguments.stories, arguments.events, arguments.seed)
print("\n".join(wrong[:40]) or "Nothing was lost, doubled, mixed up or left undone.")
sys.exit(bool(wrong))
