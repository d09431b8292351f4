"""Moves elements between arrays and textures, and launches passes."""

from collections.abc import Sequence

import moderngl
import numpy as np

from glbackend.dtypes import Array, DType
from glbackend.errors import ContextError
from glbackend.glsl import Lowered
from glbackend.glsl.passes import Pass, ints
from glbackend.glsl.shells import COMPUTE_GROUP
from glbackend.glsl.storage import Slot, Target
from glbackend.gpu.context import Context, adopt, open_headless
from glbackend.gpu.programs import Compiled, ProgramCache
from glbackend.gpu.textures import Lease, Texture, TexturePool
from glbackend.settings import Settings


class Device:
    """A context with its textures and programs. Its methods make the context current."""

    def __init__(self, settings: Settings) -> None:
        given = settings.context
        self.context: Context = (
            open_headless(settings.device_index) if given is None else adopt(given)
        )
        info, version = self.context.gl.info, self.context.gl.version_code
        if settings.launch == "compute" and version < 430:
            self.context.close()
            raise ContextError(
                f'launch="compute" needs OpenGL 4.3; {self.context.renderer} has {version / 100}'
            )
        max_side = min(info["GL_MAX_TEXTURE_SIZE"], *info["GL_MAX_VIEWPORT_DIMS"])
        self.target = Target(
            lanes=4 if settings.packed else 1,
            max_side=min(max_side, settings.max_texture_size or max_side),
            compute=settings.launch == "compute",
            software=self.context.software,
            workgroups=settings.launch != "fragment" and version >= 430,
            draw_buffers=min(info["GL_MAX_DRAW_BUFFERS"], info["GL_MAX_COLOR_ATTACHMENTS"]),
        )
        self.pool = TexturePool(self.context, self.target.max_side, settings.memory_limit)
        self.programs = ProgramCache(self.context)
        self.launches = self.uploads = self.downloads = 0

    def upload(self, flat: Array) -> Lease:
        """A texture that holds the contiguous array `flat`."""
        slot = self.target.slot(flat.dtype, flat.size)
        row = slot.width * slot.lanes
        full_rows, rest = divmod(flat.size, row)
        with self.context:
            lease = self.pool.lease(slot)
            if full_rows:
                lease.texture.gl.write(flat[: full_rows * row], (0, 0, slot.width, full_rows))
            if rest:
                last_row = np.zeros(row, flat.dtype)
                last_row[:rest] = flat[-rest:]
                lease.texture.gl.write(last_row, (0, full_rows, slot.width, 1))
            self.context.check("in an upload")
        self.uploads += 1
        return lease

    def download(self, lease: Lease, dtype: DType, size: int) -> Array:
        """The first `size` elements of a texture, in a new array."""
        slot = self.target.slot(dtype, size)
        flat = np.empty(slot.rows * slot.width * slot.lanes, dtype)
        with self.context:
            lease.texture.framebuffer.read_into(
                flat,
                (0, 0, slot.width, slot.rows),
                slot.lanes,
                dtype=lease.texture.size_class.format,
            )
            self.context.check("in a download")
        self.downloads += 1
        return flat[:size]

    def run(self, lowered: Lowered, inputs: Sequence[Lease]) -> Lease:
        """Launch a kernel's passes, and return the texture of its result."""
        leases: dict[Slot, Lease] = dict(zip(lowered.inputs, inputs, strict=True))
        last_reader = {slot: launch for launch in lowered.passes for slot in launch.inputs.values()}
        with self.context:
            for launch in lowered.passes:
                for slot in launch.outputs:
                    leases[slot] = self.pool.lease(slot)
                self._launch(launch, leases)
                for slot in launch.inputs.values():
                    if last_reader[slot] is launch and slot is not lowered.output:
                        leases.pop(slot, None)
            self.context.check("in a launch")
        return leases[lowered.output]

    def wait(self) -> None:
        with self.context:
            self.context.gl.finish()
            self.context.check("while finishing its work")

    def close(self) -> None:
        if not self.context.closed:
            with self.context:
                self.programs.close()
                self.pool.close()
            self.context.close()

    def _launch(self, launch: Pass, leases: dict[Slot, Lease]) -> None:
        compiled = self.programs.get(launch.program, self.target.compute or launch.groups > 0)
        for name, slot in launch.inputs.items():
            leases[slot].texture.gl.use(compiled.unit(name))
        compiled.set_uniforms(launch.uniforms)
        outputs = [leases[slot].texture for slot in launch.outputs]
        for window in launch.windows():
            _, width, first_row, end_row = window
            if first_row:
                self.context.gl.finish()  # a watchdog times all that is submitted together
            compiled.set_uniforms({"u_window": ints(*window)})
            if launch.groups:
                self._dispatch(compiled, outputs, end_row - first_row, 1)
            elif self.target.compute:
                across, down = COMPUTE_GROUP
                self._dispatch(
                    compiled, outputs, -(-width // across), -(-(end_row - first_row) // down)
                )
            else:
                self._draw(compiled, outputs, (0, first_row, width, end_row - first_row))
            self.launches += 1

    def _draw(self, compiled: Compiled, outputs: list[Texture], viewport: tuple[int, ...]) -> None:
        several = len(outputs) > 1
        framebuffer = (
            self.context.gl.framebuffer([texture.gl for texture in outputs])
            if several
            else outputs[0].framebuffer
        )
        framebuffer.viewport = viewport
        framebuffer.use()
        compiled.vertex_array.render(moderngl.TRIANGLES, 3)
        if several:
            outputs[0].framebuffer.use()  # moderngl goes back to the last one used
            framebuffer.release()

    def _dispatch(self, compiled: Compiled, outputs: list[Texture], across: int, down: int) -> None:
        for unit, texture in enumerate(outputs):
            texture.gl.bind_to_image(unit, read=False)
        compiled.gl.run(across, down)
        self.context.gl.memory_barrier()
