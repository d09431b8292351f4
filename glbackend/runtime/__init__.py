"""Runs plans: placement, executables, transfers, profiling and fallbacks."""
