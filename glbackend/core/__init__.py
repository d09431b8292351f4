"""Dtypes, layouts, errors and settings, which every other package uses."""
