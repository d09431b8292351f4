"""AMD's and NVIDIA's Mesa drivers on a machine with no GPU.

Mesa's drm-shim stands in for the kernel, so a real driver compiles shaders and submits work that
never runs. That shows machine code and the host's cost. It gives no values and no GPU times.
"""
