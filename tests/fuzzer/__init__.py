"""Random programs on shaders, beside NumPy. docs/reference/testing.md has more."""
