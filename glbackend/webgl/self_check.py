"""The self-check, as the plain data that runtime.js runs at load."""

from typing import Any

import numpy as np

from glbackend.core.driver_profile import WEBGL
from glbackend.glsl.self_check import ASSUMPTIONS, column, lower_self_check
from glbackend.glsl.shells import Shell, shader
from glbackend.glsl.storage import Target


def self_check_plan() -> dict[str, Any]:
    """The value of runtime.js's PLAN.selfCheck. Floats are given as their bits."""
    (launch,) = lower_self_check(Target(4, WEBGL.max_side, WEBGL)).passes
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
        "inputs": [column(name).view(np.int32).tolist() for name in "ab"],
        "expected": column("expected").view(np.int32).tolist(),
        "rows": [(row.fault, row.steps) for row in ASSUMPTIONS],
    }
