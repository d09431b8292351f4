"""Computes pending nodes: plans them, chooses shaders or NumPy, runs them and moves their data."""
