"""The shaders that move data are valid in both dialects, and fit what WebGL 2 promises."""

import numpy as np
import pytest

import glbackend as gl
from glbackend.glsl.shells import Shell
from tests.glsl.test_glslang import CPU, fragment_shaders, validate


def every_move(dtype, columns):
    def fresh():
        return CPU.asarray(np.ones((3, columns), dtype))

    heavy = sum((fresh() for _ in range(13)), fresh())
    assigned, scattered = +gl.astype(heavy, "int32"), fresh()
    assigned[1:] = heavy[:2]
    scattered[[2, 0]] = heavy[:2]
    padded, edged = gl.nn.pad(fresh(), (1, 2, 1, 1), "reflect"), fresh()
    edged[:, 0] = edged[:, 1]
    fused = [gl.roll(padded, 1, axis=1)[1:] == padded[:-1], edged, gl.nn.softmax(fresh())]
    return [
        *fused,
        gl.concat([fresh(), heavy, heavy * heavy], axis=1),
        fresh()[[1]],
        assigned,
        scattered,
    ]


@pytest.mark.parametrize("shell", [Shell.FRAGMENT, Shell.WEBGL], ids=["330", "es300"])
@pytest.mark.parametrize("lanes", [4, 1])
def test_every_shader_is_valid(lanes, shell, tmp_path, monkeypatch, everything_waits):
    monkeypatch.setattr(type(CPU._engine), "has_shaders", True)
    tensors = [gl.linspace(0, 1, 5, dtype=dtype, device=CPU) for dtype in ("float16", "float32")]
    for dtype, columns in (("float16", 4), ("float32", 3), ("uint8", 4), ("bool", 3)):
        tensors += every_move(dtype, columns)
    texts = {text for tensor in tensors for text in fragment_shaders(tensor, lanes, shell)}
    assert max(text.count("sampler2D x") + text.count("sampler2D base") for text in texts) <= 16
    assert not validate(tmp_path, {f"{at}.frag": text for at, text in enumerate(texts)})
