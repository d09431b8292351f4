"""Runs random programs on shaders beside NumPy, and prints those that differ, shrunk."""

import argparse
import sys

import glbackend as gl
from tests.fuzzer.campaign import Campaign

parser = argparse.ArgumentParser(prog="python -m tests.fuzzer", description=__doc__)
parser.add_argument("--first", type=int, default=0, help="the first structure's seed")
parser.add_argument("--structures", type=int, default=100)
parser.add_argument("--variants", type=int, default=20, help="of each, in other sizes and values")
kinds = parser.add_mutually_exclusive_group()
for kind, meaning in {
    "jit": "jit each, and call it twice",
    "state": "jitted steps that change Python's state",
    "grad": "differentiate each, against finite differences",
    "vmap": "map each over a batch, against a loop",
}.items():
    kinds.add_argument(f"--{kind}", action="store_const", const=kind, dest="kind", help=meaning)
parser.add_argument("--mode", choices=["gl", "cpu"], default="gl")
arguments = parser.parse_args()

print(gl.Backend(arguments.mode).renderer)
campaign = Campaign(arguments.kind or "eager", arguments.mode)
for structure in range(arguments.first, arguments.first + arguments.structures):
    if report := campaign.run(structure, arguments.variants):
        print(f"\n{report}\n", flush=True)
    if structure % 20 == 19:
        print(f"{campaign.counts['passed']} passed so far", file=sys.stderr, flush=True)
campaign.close()
print(", ".join(f"{count} {what}" for what, count in campaign.counts.items()))
sys.exit(campaign.counts["failed"] > 0)
