"""Checks a driver against independent references, for `python -m glbackend` and the tests."""
