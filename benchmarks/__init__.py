"""Speed and accuracy measurements. Run them from the root of a checkout."""

import sys
from pathlib import Path

# The examples are scripts, which import each other by bare name.
sys.path.append(str(Path(__file__).resolve().parent.parent / "examples"))
