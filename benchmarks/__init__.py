"""Speed and accuracy measurements. Run them from the root of a checkout."""

import os
import sys
from pathlib import Path

# The examples are scripts, which import each other by bare name.
sys.path.append(str(Path(__file__).resolve().parent.parent / "examples"))

# A child process is told this way to measure another checkout's glbackend with these workloads.
if checkout := os.environ.get("BENCHMARK_CHECKOUT"):
    sys.path.insert(0, checkout)
