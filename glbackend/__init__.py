"""NumPy-style tensors that run as GLSL shaders."""
