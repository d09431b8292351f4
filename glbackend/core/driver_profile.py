"""Records of what a GL driver can do, and of what work costs on it.

Planning, lowering and placement read these fields, and never ask which driver it is.
"""

import os
from enum import Enum
from typing import NamedTuple


def usable_cores() -> int:
    """Count the processor cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


IMAGE_UNITS = 8  # that OpenGL 4.3 promises
SHARED_BYTES = 1 << 15  # for a workgroup, likewise


class Reads(Enum):
    """The ways in which a shader can read its inputs' texels. All give the same bits."""

    FETCH = "fetch"  # texelFetch
    SAMPLED = "sampled"  # textureLod at the texel's centre
    IMAGES = "images"  # imageLoad, which needs GL 4.3 and an image unit for each texture


class Rates(NamedTuple):
    """The nanoseconds that each unit of work takes."""

    launch: float
    wait: float  # for the device, as before a download
    element: float  # read or written
    instruction: float  # of an op's `cost`
    multiply_add: float
    uploaded_byte: float
    downloaded_byte: float


class DriverProfile(NamedTuple):
    """One driver's abilities and costs. The defaults are a GPU with only OpenGL 3.3's minimums."""

    name: str

    # What it can do.
    compute: bool = False  # compute shaders
    doubles: bool = False  # it has them, and they passed the self-check
    flushes_doubles: bool = False  # a kind of launch in use takes subnormal doubles for zero
    wide_multiply: bool = False  # umulExtended, which gives the top word of a product
    integer_mix: bool = False  # mix() selects between integers
    max_side: int = 1024  # of a texture
    draw_buffers: int = 8  # outputs of one draw
    texture_units: int = 16
    image_units: int = 0
    loop_cap: int | None = None  # iterations of all a shader's loops, after which they end silently
    work_between_waits: int = 1 << 36  # shader instructions that are sure to beat a watchdog

    # What suits it.
    fastest_read: Reads = Reads.FETCH
    max_loops: int | None = None  # in one shader, where more make it very slow to compile
    unrolls: bool = True  # its compiler unrolls short loops, and so keeps arrays in registers
    fetch_loops: bool = False  # a loop that skips repeated texels beats four plain fetches
    kernel_outputs: int = 4  # that the planner gives one kernel
    piece_reads: int = 32  # in each kernel of a chain that has too many strided reads for one
    coalesces: bool = True  # neighbouring invocations should read neighbouring texels
    shared_memory: bool = True  # is faster to read than a texture
    stages_transfers: bool = True  # large ones are quicker through mapped buffers
    launch_trial: bool = True  # only a timing tells whether draws or dispatches are faster
    busy_invocations: int = 1 << 14  # light ones, as in a reduction, that keep every core at work
    busy_tiles: int = 1 << 13  # the same for heavy ones, as in a product
    serial_elements: int = 0  # up to this many, one more launch costs more than idle cores do
    core_tile: int | None = None  # the side of the square of texels that goes to one core
    cache_elements: int | None = None  # past this, walking down a column misses a CPU's cache
    slow_double_words: bool = False  # taking a double apart into its words costs shuffles
    double_slowdown: int = 32  # of an instruction on doubles, as on most cards for desktops
    # Assumed until they are measured: 80 GB/s, 0.5 TFLOP/s and a 7 GB/s bus.
    rates: Rates = Rates(30_000, 100_000, 0.05, 0.002, 0.004, 0.15, 0.15)


GPU = DriverProfile("gpu")

_CORES = usable_cores()
_LLVMPIPE_LOOP_CAP = 65_535
_LLVMPIPE_MAX_LOOPS = 8  # past this, each further loop doubles the time to compile

# Other software renderers get this one too.
LLVMPIPE = DriverProfile(
    "llvmpipe",
    loop_cap=_LLVMPIPE_LOOP_CAP,
    fastest_read=Reads.IMAGES,
    max_loops=_LLVMPIPE_MAX_LOOPS,
    fetch_loops=True,
    piece_reads=14,  # like pieces share a program, and short ones compile much faster
    coalesces=False,
    shared_memory=False,
    stages_transfers=False,
    launch_trial=False,
    busy_invocations=64 * 64 * _CORES,
    busy_tiles=32,
    serial_elements=1 << 18,
    core_tile=64,
    cache_elements=1 << 18,
    slow_double_words=True,
    double_slowdown=2,
    rates=Rates(60_000, 50_000, 0.9 / _CORES, 0.025 / _CORES, 0.2 / _CORES, 0.1, 0.1),
)

# An exported module must be right in any browser, on a phone or on llvmpipe.
WEBGL = DriverProfile(
    "webgl",
    max_side=2048,
    draw_buffers=4,
    loop_cap=_LLVMPIPE_LOOP_CAP,
    work_between_waits=1 << 33,
    max_loops=_LLVMPIPE_MAX_LOOPS,
    unrolls=False,  # SwiftShader does not
    kernel_outputs=2,  # older iPhones hold two float targets
    launch_trial=False,
    cache_elements=1 << 18,
)
