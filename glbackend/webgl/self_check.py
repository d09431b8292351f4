"""The self-check, as the plain data that runtime.js runs at load."""

from typing import Any

import numpy as np

from glbackend.core.driver_profile import WEBGL
from glbackend.glsl.self_check import FLOATS
from glbackend.glsl.shells import Shell, shader
from glbackend.glsl.storage import Target


def self_check_plan() -> dict[str, Any]:
    """The value of runtime.js's PLAN.selfCheck. Floats are given as their bits."""
    (launch,) = FLOATS.lowered(Target(4, WEBGL.max_side, WEBGL)).passes
    (grid,) = launch.outputs
    uniforms = [(name, [unit]) for unit, name in enumerate(launch.inputs)]
    for name, value in launch.uniforms.items():
        assert isinstance(value, bytes)
        uniforms.append((name, np.frombuffer(value, np.int32).tolist()))
    uniforms.append(("u_window", [grid.shift, grid.width, 0, grid.rows]))
    return {
        "shader": shader(launch.program.body(), Shell.WEBGL),
        "size": [grid.width, grid.rows],
        "uniforms": uniforms,
        "inputs": [FLOATS.column(name).view(np.int32).tolist() for name in "ab"],
        "expected": FLOATS.column("expected").view(np.int32).tolist(),
        "rows": [(row.fault, row.steps) for row in FLOATS.rows],
    }
