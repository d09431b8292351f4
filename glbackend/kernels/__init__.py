"""Kernel descriptions: the seam between the lazy graph and whatever executes it."""
