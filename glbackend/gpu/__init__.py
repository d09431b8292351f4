"""Everything that touches OpenGL. moderngl is imported when a context is first opened."""
