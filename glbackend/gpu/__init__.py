"""Everything that touches OpenGL. It is imported only when a context is first opened."""
