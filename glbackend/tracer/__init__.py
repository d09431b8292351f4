"""Traces a call with the Python state that it reads and writes, and replays it."""
