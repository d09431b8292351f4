"""Random draws and Fourier transforms, exported and run in Chromium."""

import numpy as np

import glbackend as gl
from tests.random import reference

RUN_TWICE = """async (text, x) => {
  const model = await (await importText(text)).load(sharedContext);
  const runs = [model.run(x), model.run(x)];
  model.dispose();
  return runs.map((outputs) => outputs.map(({ data }) => data));
}"""


def test_a_module_goes_on_with_a_captured_generator(page):
    rng, first = gl.random.default_rng(), 2**32 - 4  # the second run carries into the high word
    rng.__setstate__((7, first))

    def noisy(x):
        fixed = gl.random.default_rng(9).random(101)
        return (
            rng.random(101),
            x + rng.standard_normal(101),
            rng.integers(1000, size=101)[::-1],
            fixed,
        )

    x = np.ones(101, np.float32)
    for run, outputs in enumerate(page.call(RUN_TWICE, gl.export_webgl(noisy, x), x)):
        (uniform, normal, whole, fixed), draw = outputs, first + 3 * run
        assert uniform.tolist() == reference.uniforms(7, draw, 101, 24)
        np.testing.assert_allclose(normal - 1, reference.normals(7, draw + 1, 101, 1), atol=3e-6)
        assert whole[::-1].tolist() == [
            reference.integer(7, draw + 2, i, 0, 1000) for i in range(101)
        ]
        assert fixed.tolist() == reference.uniforms(9, 0, 101, 24)


def test_fourier_transforms(page):
    def spectra(x):
        spectrum = gl.fft.rfftn(x)
        return spectrum.real, spectrum.imag, gl.fft.irfft(gl.fft.rfft(x[:, :131]), n=131)

    x = np.random.default_rng(0).normal(size=(12, 256)).astype(np.float32)
    real, imaginary, back = page.run(gl.export_webgl(spectra, x), x)
    np.testing.assert_allclose(real + 1j * imaginary, np.fft.rfftn(np.float64(x)), atol=1e-4)
    np.testing.assert_allclose(back, x[:, :131], atol=5e-6)
