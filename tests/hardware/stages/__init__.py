"""The stages that are not part of `make test`. Each is a file for pytest."""
