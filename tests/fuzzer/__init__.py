"""A differential fuzzer: random programs on shaders, beside NumPy. See docs/testing.md."""
