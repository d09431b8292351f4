"""Saves the caller's GL state, clears what could change our results, and puts it all back.

The state is read from the driver, since moderngl knows only what was set through it.
"""

import ctypes
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from glbackend.core.errors import ContextError
from glbackend.gpu.functions import VIEWPORT, Functions

Value: TypeAlias = tuple[Any, ...]

_UNREADABLE = "the driver reported {} while we read the state of your context"

_TEXTURE_UNITS = 16  # the most that a pass uses
_IMAGE_UNITS = 8

_SWITCHED_OFF = {
    "CULL_FACE": 0x0B44,
    "RASTERIZER_DISCARD": 0x8C89,
    "COLOR_LOGIC_OP": 0x0BF2,
    "DITHER": 0x0BD0,
    "DEPTH_TEST": 0x0B71,
    "STENCIL_TEST": 0x0B90,
    "POLYGON_SMOOTH": 0x0B41,
    "SAMPLE_ALPHA_TO_COVERAGE": 0x809E,
    "SAMPLE_ALPHA_TO_ONE": 0x809F,
    "SAMPLE_COVERAGE": 0x80A0,
    "SAMPLE_MASK": 0x8E51,
    **{f"CLIP_DISTANCE{plane}": 0x3000 + plane for plane in range(8)},
}
_PIXEL_STORE_ZEROS = {
    "UNPACK_SWAP_BYTES": 0x0CF0,
    "UNPACK_ROW_LENGTH": 0x0CF2,
    "UNPACK_SKIP_ROWS": 0x0CF3,
    "UNPACK_SKIP_PIXELS": 0x0CF4,
    "PACK_SWAP_BYTES": 0x0D00,
    "PACK_ROW_LENGTH": 0x0D02,
    "PACK_SKIP_ROWS": 0x0D03,
    "PACK_SKIP_PIXELS": 0x0D04,
}
_UNPACK_ALIGNMENT, _PACK_ALIGNMENT = 0x0CF5, 0x0D05
_BLEND, _SCISSOR_TEST, _MAX_VIEWPORTS = 0x0BE2, 0x0C11, 0x825B
_COLOR_WRITEMASK, _DEPTH_WRITEMASK = 0x0C23, 0x0B72
_POLYGON_MODE, _BACK, _FRONT_AND_BACK, _FILL = 0x0B40, 0x0405, 0x0408, 0x1B02
_CLAMP_FRAGMENT_COLOR, _CLAMP_READ_COLOR, _FIXED_ONLY = 0x891B, 0x891C, 0x891D
_CURRENT_PROGRAM, _VERTEX_ARRAY_BINDING = 0x8B8D, 0x85B5
_ACTIVE_TEXTURE, _TEXTURE0, _TEXTURE_2D = 0x84E0, 0x84C0, 0x0DE1
_TEXTURE_BINDING_2D, _SAMPLER_BINDING = 0x8069, 0x8919
# Each target, and the name that asks what is bound to it.
_DRAW_FRAMEBUFFER, _READ_FRAMEBUFFER = (0x8CA9, 0x8CA6), (0x8CA8, 0x8CAA)
_PACK_BUFFER, _UNPACK_BUFFER, _ARRAY_BUFFER = (0x88EB, 0x88ED), (0x88EC, 0x88EF), (0x8892, 0x8894)
_COPY_BUFFERS = (0x8F36, 0x8F37)  # each of these targets is its own name
# Texture, level, layered, layer, access and format: the arguments of glBindImageTexture.
_IMAGE_BINDING = (0x8F3A, 0x8F3B, 0x8F3C, 0x8F3D, 0x8F3E, 0x906E)
_CONTEXT_FLAGS, _NO_ERROR_BIT = 0x821E, 8
_CONTEXT_PROFILE_MASK, _CORE_BIT = 0x9126, 1
_ALPHA_TEST, _POLYGON_STIPPLE, _MAP_COLOR = 0x0BC0, 0x0B42, 0x0D10
_CHANNEL_SCALES = (0x0D14, 0x0D18, 0x0D1A, 0x0D1C)  # each channel's bias is the next name
_SAMPLES_PASSED, _QUERY_NO_WAIT, _TRANSFORM_FEEDBACK_ACTIVE = 0x8914, 0x8E14, 0x8E24


class Setting(NamedTuple):
    """One piece of GL state.

    `needed` is the value that we draw with, or None if our calls set it.
    """

    read: Callable[[], Value]
    write: Callable[..., object]
    needed: Value | None = None


class CallerState:
    """The saved state of a context that the caller draws with too. The context must be current."""

    def __init__(self, gl: Any) -> None:
        self._gl = gl
        self._raw = raw = Functions(gl)
        if raw.ints(_CONTEXT_FLAGS)[0] & _NO_ERROR_BIT:
            raise ContextError("a no-error context hides every failure; make an ordinary one")
        self._core = bool(raw.ints(_CONTEXT_PROFILE_MASK)[0] & _CORE_BIT)
        self._settings = [*self._bindings(), *self._rasterizer(), *self._transfers()]
        if not self._core:
            self._settings += self._fixed_function()
        self._saved: list[tuple[Setting, Value]] = []
        self._query = ctypes.c_uint()

    def save(self) -> None:
        """Read the caller's state, and set what our launches need."""
        self.restore()  # in case the last one never ran
        # One by one, since reading changes the active unit, and may be interrupted.
        for setting in self._settings:
            self._saved.append((setting, setting.read()))
        if (error := self._gl.mglo.error) != "GL_NO_ERROR":
            del self._saved[1:]  # only the active unit has changed, and the rest may be wrong
            raise ContextError(_UNREADABLE.format(error))
        self._refuse_open_blocks()
        for setting, value in self._saved:
            if setting.needed is not None and value != setting.needed:
                setting.write(*setting.needed)

    def restore(self) -> None:
        """Put back what `save` found. It can be run again after an interrupt."""
        for setting, value in reversed(self._saved):
            if value != setting.needed:
                setting.write(*value)
        self._saved = []

    def release(self) -> None:
        self._raw.DeleteQueries(1, ctypes.byref(self._query))

    def _refuse_open_blocks(self) -> None:
        """Raise during transform feedback or conditional rendering.

        The driver would skip our draws inside either, and neither can be suspended.
        """
        raw = self._raw
        if self._gl.version_code >= 400 and raw.ints(_TRANSFORM_FEEDBACK_ACTIVE)[0]:
            raise ContextError("tensors cannot be computed during transform feedback")
        if not self._query:
            query = ctypes.c_uint()
            raw.GenQueries(1, ctypes.byref(query))
            counting = partial(raw.BeginQuery, _SAMPLES_PASSED, query)
            if self._is_under_way(counting, partial(raw.EndQuery, _SAMPLES_PASSED)):
                raise ContextError("a backend cannot be made during an occlusion query")
            self._query = query
        conditional = partial(raw.BeginConditionalRender, self._query, _QUERY_NO_WAIT)
        if self._is_under_way(conditional, raw.EndConditionalRender):
            raise ContextError("tensors cannot be computed during conditional rendering")

    def _is_under_way(self, begin: Callable[[], None], end: Callable[[], None]) -> bool:
        """Detect an open block, which GL has no getter for: beginning it twice is an error."""
        try:
            begin()
        finally:
            error = self._gl.mglo.error  # this runs no Python, so it cannot be interrupted
            if error == "GL_NO_ERROR":
                end()
        if error not in ("GL_NO_ERROR", "GL_INVALID_OPERATION"):
            raise ContextError(_UNREADABLE.format(error))
        return bool(error == "GL_INVALID_OPERATION")

    def _bindings(self) -> Iterator[Setting]:
        raw, mglo = self._raw, self._gl.mglo
        yield self._plain(_ACTIVE_TEXTURE, raw.ActiveTexture)  # first, so that it is restored last
        for unit in range(_TEXTURE_UNITS):
            yield Setting(partial(self._texture_at, unit), self._bind_texture)
            sampler = partial(raw.ints, _SAMPLER_BINDING)  # of the unit that was just read
            yield Setting(sampler, partial(raw.BindSampler, unit), (0,))
        yield Setting(lambda: self._texture_at(mglo.default_texture_unit), self._bind_texture)
        if self._gl.version_code >= 430:
            for unit in range(_IMAGE_UNITS):
                yield Setting(partial(self._image_at, unit), partial(raw.BindImageTexture, unit))
        yield self._plain(_CURRENT_PROGRAM, self._use_program)
        yield self._plain(_VERTEX_ARRAY_BINDING, raw.BindVertexArray)
        for target, name in (_DRAW_FRAMEBUFFER, _READ_FRAMEBUFFER):
            yield self._plain(name, partial(raw.BindFramebuffer, target))
        yield Setting(lambda: (mglo.fbo,), partial(setattr, mglo, "fbo"))  # moderngl's own record
        yield self._plain(_ARRAY_BUFFER[1], partial(raw.BindBuffer, _ARRAY_BUFFER[0]))
        for target in _COPY_BUFFERS:
            yield self._plain(target, partial(raw.BindBuffer, target))

    def _rasterizer(self) -> Iterator[Setting]:
        raw = self._raw
        yield from map(self._switched_off, _SWITCHED_OFF.values())
        modes = 1 if self._core else 2  # the back faces' own mode is an old feature
        mode = partial(raw.ints, _POLYGON_MODE, modes)
        yield Setting(mode, self._polygon_mode, (_FILL,) * modes)
        yield self._plain(_DEPTH_WRITEMASK, raw.DepthMask)
        for output in range(self._gl.info["GL_MAX_DRAW_BUFFERS"]):
            yield self._switched_off_at(_BLEND, output)
            mask = partial(raw.indexed_ints, _COLOR_WRITEMASK, output, 4)
            yield Setting(mask, partial(raw.ColorMaski, output), (1, 1, 1, 1))
        if self._gl.version_code < 410:
            yield self._switched_off(_SCISSOR_TEST)
            yield Setting(partial(raw.ints, VIEWPORT, 4), raw.Viewport)
            return
        for index in range(raw.ints(_MAX_VIEWPORTS)[0]):  # glViewport sets them all
            yield self._switched_off_at(_SCISSOR_TEST, index)
            yield Setting(partial(raw.viewport, index), partial(self._set_viewport, index))

    def _transfers(self) -> Iterator[Setting]:
        raw = self._raw
        for name in _PIXEL_STORE_ZEROS.values():
            yield self._plain(name, partial(raw.PixelStorei, name), 0)
        for name in (_PACK_ALIGNMENT, _UNPACK_ALIGNMENT):
            yield self._plain(name, partial(raw.PixelStorei, name))
        for target, name in (_PACK_BUFFER, _UNPACK_BUFFER):
            yield self._plain(name, partial(raw.BindBuffer, target), 0)
        yield self._clamp(_CLAMP_READ_COLOR)

    def _fixed_function(self) -> Iterator[Setting]:
        """List the settings that only a compatibility profile has."""
        yield from map(self._switched_off, (_ALPHA_TEST, _POLYGON_STIPPLE))
        yield self._clamp(_CLAMP_FRAGMENT_COLOR)
        neutral = {_MAP_COLOR: 0.0}
        for scale in _CHANNEL_SCALES:
            neutral |= {scale: 1.0, scale + 1: 0.0}
        for name, value in neutral.items():
            read = partial(self._raw.one_float, name)
            yield Setting(read, partial(self._pixel_transfer, name), (value,))

    def _plain(self, name: int, write: Callable[..., object], needed: int | None = None) -> Setting:
        return Setting(partial(self._raw.ints, name), write, None if needed is None else (needed,))

    def _clamp(self, name: int) -> Setting:
        return self._plain(name, partial(self._raw.ClampColor, name), _FIXED_ONLY)

    def _switched_off(self, name: int) -> Setting:
        raw = self._raw
        return Setting(
            lambda: (raw.IsEnabled(name),),
            lambda on: (raw.Enable if on else raw.Disable)(name),
            (False,),
        )

    def _switched_off_at(self, name: int, index: int) -> Setting:
        raw = self._raw
        return Setting(
            lambda: (raw.IsEnabledi(name, index),),
            lambda on: (raw.Enablei if on else raw.Disablei)(name, index),
            (False,),
        )

    def _texture_at(self, unit: int) -> Value:
        self._raw.ActiveTexture(_TEXTURE0 + unit)
        return (unit, *self._raw.ints(_TEXTURE_BINDING_2D))

    def _bind_texture(self, unit: int, texture: int) -> None:
        self._raw.ActiveTexture(_TEXTURE0 + unit)
        self._raw.BindTexture(_TEXTURE_2D, texture)

    def _image_at(self, unit: int) -> Value:
        return tuple([self._raw.indexed_ints(name, unit)[0] for name in _IMAGE_BINDING])

    def _use_program(self, program: int) -> None:
        # A program deleted while in use is freed as soon as ours replaces it.
        self._raw.UseProgram(program if self._raw.IsProgram(program) else 0)

    def _polygon_mode(self, front: int, back: int | None = None) -> None:
        self._raw.PolygonMode(_FRONT_AND_BACK, front)
        if back is not None:
            self._raw.PolygonMode(_BACK, back)

    def _set_viewport(self, index: int, *box: float) -> None:
        self._raw.ViewportIndexedfv(index, (ctypes.c_float * 4)(*box))

    def _pixel_transfer(self, name: int, value: float) -> None:
        self._raw.PixelTransferf(name, ctypes.c_float(value))
