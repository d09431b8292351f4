"""Streams an array larger than `memory_limit` through Dask workers, each with its own context."""

import argparse
import os
import sys
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import glbackend as gl

COLUMNS = 1024
CHUNKS_PER_LIMIT = 8  # room for a few chunks at once, and for what is made from them
MEBIBYTE = 1 << 20


def energy(signal: Any) -> Any:
    """Each column's mean energy after a soft limiter. The same lines serve NumPy and Dask."""
    limited = np.tanh(1.5 * signal) * np.exp(-0.1 * signal * signal)
    return (limited * limited).mean(axis=0)


def local_cluster(workers: int, memory_limit: int) -> LocalCluster:
    """Worker processes on loopback. Their chunks land on the backend that `env` describes."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health checks: any free port
        env={
            "GLBACKEND_MODE": "gl",
            "GLBACKEND_STRICT": "1",
            "GLBACKEND_MEMORY_LIMIT": str(memory_limit),
        },
    )


def worker_report(sent: gl.Tensor, memory_limit: int) -> dict[str, Any]:
    """What the backend on which `sent` arrived has done, and whether it keeps to the limit."""
    backend = sent.device
    stats = backend.stats()
    try:
        backend.asarray(np.zeros(memory_limit + 1, np.uint8))
        is_limited = False
    except gl.OutOfMemoryError:
        is_limited = True
    return {"pid": os.getpid(), "renderer": backend.renderer, "stats": stats, "limited": is_limited}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=512, help="of the array, in MiB")
    parser.add_argument("--limit", type=int, default=32, help="each worker's memory_limit, in MiB")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    if min(arguments.size, arguments.limit, arguments.workers) < 1:
        parser.error("--size, --limit and --workers must be at least 1")
    try:
        gl.Backend("gl").close()
    except gl.ContextError as error:
        sys.exit(f"The workers need OpenGL: {error}")

    limit, row_bytes = arguments.limit * MEBIBYTE, COLUMNS * 4
    shape = (arguments.size * MEBIBYTE // row_bytes, COLUMNS)
    chunks = (limit // CHUNKS_PER_LIMIT // row_bytes, COLUMNS)
    # Each chunk is made where it is used, as it would be read from Zarr or HDF5.
    signal = da.random.default_rng(0).standard_normal(shape, chunks=chunks, dtype=np.float32)

    with local_cluster(arguments.workers, limit) as cluster, Client(cluster) as client:
        found = energy(signal.map_blocks(gl.asarray)).compute()
        expected = energy(signal.astype(np.float64)).compute()
        reports = client.run(worker_report, found, limit).values()

    print(f"{arguments.size} MiB in {signal.npartitions} chunks, limit {arguments.limit} MiB")
    for report in reports:
        stats = report["stats"]
        held = (stats.bytes_live + stats.bytes_pooled) / MEBIBYTE
        print(
            f"worker {report['pid']}: {stats.launches} launches, {stats.cpu_kernels} NumPy "
            f"kernels, {held:.1f} MiB of textures, "
            f"limit {'enforced' if report['limited'] else 'NOT enforced'}, on {report['renderer']}"
        )
    difference = np.abs(found.numpy() / expected - 1).max()
    print(f"largest relative difference from NumPy in float64: {difference:.1e}")
    if not difference < 1e-5:
        sys.exit("the result does not match NumPy's")


if __name__ == "__main__":
    main()
