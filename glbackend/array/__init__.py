"""The tensor, its storage and methods, and the backend that holds it."""
