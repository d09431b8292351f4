"""The lazy graph, and how it is cut into kernels. Needs no GL context."""
