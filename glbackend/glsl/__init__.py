"""Kernel descriptions to shader text and passes. Needs no GL context."""
