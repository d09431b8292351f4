"""What a stand-in driver's compiler makes of each shader, from Mesa's GL debug messages."""

import ctypes
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from ctypes import CFUNCTYPE, c_bool, c_char_p, c_int, c_uint, c_void_p
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple
from unittest.mock import patch

import moderngl

_DEBUG_OUTPUT, _DEBUG_OUTPUT_SYNCHRONOUS, _DONT_CARE = 0x92E0, 0x8242, 0x1100
_Listener = CFUNCTYPE(None, c_uint, c_uint, c_uint, c_uint, c_int, c_char_p, c_void_p)

# AMD's driver drops the messages if it has a thread of its own, and sends its code only if asked.
_SETTINGS = {"GALLIUM_THREAD": "0", "radeonsi_debug_disassembly": "true"}
_AMD = re.compile(
    r"Stats: SGPRS: \d+ VGPRS: (?P<registers>\d+) .* Scratch: (?P<scratch>\d+) .*"
    r"Spilled SGPRs: (?P<scalars>\d+) Spilled VGPRs: (?P<vectors>\d+) .*\((?P<stage>\w+)"
)
_NOUVEAU = re.compile(r"type: [45], local: (\d+), .*gpr: (\d+), inst: (\d+)")  # 0 is a vertex's


class Code(NamedTuple):
    """One shader's machine code."""

    stage: str  # "fragment" or "compute"
    instructions: int  # on AMD, the vector ones. A loop's body counts once.
    registers: int  # on AMD, the vector ones
    spills: int  # registers that did not fit; only AMD's driver tells
    scratch: int  # bytes of memory used in place of registers
    source: str
    listing: tuple[str, ...] = ()  # on AMD, its instructions and labels


_messages: list[str] = []
_listener = _Listener(lambda *arguments: _messages.append(arguments[5].decode(errors="replace")))


def _listen(context: moderngl.Context) -> None:
    find = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
    find.restype = c_void_p
    context.enable_direct(_DEBUG_OUTPUT)
    context.enable_direct(_DEBUG_OUTPUT_SYNCHRONOUS)
    CFUNCTYPE(None, _Listener, c_void_p)(find(b"glDebugMessageCallback"))(_listener, None)
    control = CFUNCTYPE(None, c_uint, c_uint, c_uint, c_int, c_void_p, c_bool)
    control(find(b"glDebugMessageControl"))(_DONT_CARE, _DONT_CARE, _DONT_CARE, 0, None, True)


def read_code(messages: list[str], stage: str, source: str) -> Code | None:
    """None if the driver said nothing, as when it already has the same code from another source."""
    listing: list[str] = []
    for message in messages:
        if found := _NOUVEAU.search(message):
            scratch, registers, instructions = map(int, found.groups())
            return Code(stage, instructions, registers, 0, scratch, source)
        if found := _AMD.search(message):
            if found["stage"] in ("PS", "CS"):
                spills = int(found["scalars"]) + int(found["vectors"])
                registers, scratch = int(found["registers"]), int(found["scratch"])
                instructions = sum(line.startswith("v_") for line in listing)
                return Code(stage, instructions, registers, spills, scratch, source, tuple(listing))
            listing.clear()
        else:
            listing.append(message.strip())
    return None


@contextmanager
def compiled_code() -> Iterator[list[Code]]:
    """The code of each new shader of a backend that is opened inside the block."""
    codes: list[Code] = []

    def recorded(context: moderngl.Context, stage: str, source: str, work: Callable) -> Any:
        _listen(context)
        _messages.clear()
        result = work()
        if code := read_code(_messages, stage, source):
            codes.append(code)
        return result

    def through_moderngl(name: str, stage: str) -> Any:
        method = getattr(moderngl.Context, name)

        def compile_one(context: moderngl.Context, *sources: str) -> Any:
            return recorded(context, stage, sources[-1], partial(method, context, *sources))

        return patch.object(moderngl.Context, name, compile_one)

    def one_at_a_time(context: Any, links: list[Any]) -> None:
        for link in links:
            stage = "compute" if link.is_compute else "fragment"
            recorded(context.gl, stage, link.source, partial(link_all, context, [link]))

    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, _SETTINGS))
        if find_spec("glbackend.gpu.linking"):
            from glbackend.gpu.linking import link_all

            stack.enter_context(patch("glbackend.gpu.linking.link_all", one_at_a_time))
        # Bare shaders, and all those of an older checkout.
        stack.enter_context(through_moderngl("program", "fragment"))
        stack.enter_context(through_moderngl("compute_shader", "compute"))
        yield codes
