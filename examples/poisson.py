"""Solves Poisson's equation on a ring by finite elements and conjugate gradients, and draws it."""

import argparse
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import glbackend as gl
from outputs import check_output, replacing

INNER, OUTER = 0.4, 1.0  # radii, at which the solution is 0
LOBES = 5
NODES_PER_LAYER = 8  # around the ring, for each layer of triangles across it
MAX_LAYERS, MAX_DRAWN_LAYERS = 256, 32
FORMATS = (".png", ".svg", ".pdf")


class Mesh(NamedTuple):
    points: np.ndarray  # (nodes, 2)
    triangles: np.ndarray  # (elements, 3), anticlockwise
    is_inside: np.ndarray  # for each node, False on the boundary


def ring(layers: int) -> Mesh:
    around = NODES_PER_LAYER * layers
    layer, turn = np.divmod(np.arange((layers + 1) * around), around)
    places = (INNER + (OUTER - INNER) * layer / layers) * np.exp(2j * np.pi * turn / around)
    own = np.arange(layers * around)
    beside = own - own % around + (own + 1) % around
    halves = [own, own + around, beside], [beside, own + around, beside + around]
    points = np.column_stack([places.real, places.imag]).astype(np.float32)
    return Mesh(points, np.hstack(halves).T, (layer > 0) & (layer < layers))


def exact_and_source(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give a known solution `u` at the points, and the `f` for which `-laplace(u) = f`."""
    r, angle = np.hypot(*points.T), np.arctan2(points[:, 1], points[:, 0])
    rate = np.pi / (OUTER - INNER)
    phase, wave = rate * (r - INNER), np.cos(LOBES * angle) + 0.5
    u = np.sin(phase) * wave
    radial = rate**2 * u - rate * np.cos(phase) * wave / r
    return u, radial + (LOBES / r) ** 2 * np.sin(phase) * np.cos(LOBES * angle)


def assemble(mesh: Mesh) -> tuple[gl.sparse.csr_array, gl.sparse.csr_array]:
    """Add up each triangle's 3 x 3 stiffness and mass matrices, for linear elements."""
    triangles = gl.asarray(mesh.triangles)
    corners = gl.asarray(mesh.points)[triangles]
    edges = gl.roll(corners, 1, axis=1) - gl.roll(corners, -1, axis=1)  # opposite each corner
    areas = (edges[:, 0, 0] * edges[:, 1, 1] - edges[:, 0, 1] * edges[:, 1, 0])[:, None, None] / 2
    stiffness, mass = edges @ edges.mT / (4 * areas), areas * (gl.eye(3) + 1) / 12
    rows, columns = gl.broadcast_arrays(triangles[:, :, None], triangles[:, None, :])
    places = rows.reshape(-1), columns.reshape(-1)
    return (
        gl.sparse.csr_array((stiffness.reshape(-1), places)),
        gl.sparse.csr_array((mass.reshape(-1), places)),
    )


@gl.jit
def solve(
    stiffness: gl.sparse.csr_array, load: gl.Tensor, is_inside: gl.Tensor
) -> tuple[gl.Tensor, gl.Tensor]:
    """Solve for the inner nodes. The boundary's residual is always 0, so its values stay 0."""
    diagonal = stiffness.diagonal()
    return gl.sparse.cg(
        lambda u: gl.where(is_inside, stiffness @ u, 0),
        gl.where(is_inside, load, 0),
        M=lambda residual: residual / diagonal,
    )


def solution(mesh: Mesh) -> np.ndarray:
    stiffness, mass = assemble(mesh)
    u, info = solve(stiffness, mass @ exact_and_source(mesh.points)[1], gl.asarray(mesh.is_inside))
    if info:
        raise ArithmeticError(f"cg did not converge in {int(info)} iterations")
    return u.numpy()


def plot(mesh: Mesh, u: np.ndarray, error: np.ndarray, draws_edges: bool) -> Figure:
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    panels = {"finite-element solution": u, "its difference from the exact one": error}
    for axes, (title, values) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        limit, grid = np.abs(values).max(), (*mesh.points.T, mesh.triangles)
        colours = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit, "shading": "gouraud"}
        figure.colorbar(axes.tripcolor(*grid, values, rasterized=True, **colours))
        if draws_edges:
            axes.triplot(*grid, color="black", linewidth=0.1)
        axes.set(title=title, aspect="equal", xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    return figure


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=24, help="of triangles across the ring")
    parser.add_argument("--mode", choices=["auto", "gl", "cpu"], default="auto")
    parser.add_argument("-o", "--output", type=Path, default=Path("poisson.png"))
    arguments = parser.parse_args()
    if not 2 <= arguments.layers <= MAX_LAYERS:
        parser.error(f"--layers must be from 2 to {MAX_LAYERS}")
    check_output(parser, arguments.output, FORMATS)
    return arguments


def main() -> None:
    arguments = parse_arguments()
    mesh, start = ring(arguments.layers), time.perf_counter()
    try:
        with gl.Backend(arguments.mode) as backend:
            u = solution(mesh)
    except (gl.ContextError, MemoryError, ArithmeticError) as failure:
        sys.exit(str(failure))
    error = u - exact_and_source(mesh.points)[0]
    print(f"{len(u):,} nodes and {len(mesh.triangles):,} triangles")
    print(f"assembled and solved in {time.perf_counter() - start:.2f} s")
    print(f"largest error: {np.abs(error).max():.2e}")
    print(f"renderer: {backend.renderer if backend.stats().launches else 'none, NumPy kernels'}")
    figure = plot(mesh, u, error, arguments.layers <= MAX_DRAWN_LAYERS)
    try:
        with replacing(arguments.output) as path:
            figure.savefig(path, dpi=120)
    except OSError as failure:
        sys.exit(f"cannot write {arguments.output}: {failure.strerror or failure}")
    print(f"wrote {arguments.output}")


if __name__ == "__main__":
    main()
