"""The page that examples/export_to_browser.py writes."""

import numpy as np
import pytest
from PIL import Image

from grade_photo import grade
from photos import load_photo
from tests.support import chromium
from tests.support.processes import run_python

SCRIPT = "examples/export_to_browser.py"

MOVE_THE_SLIDERS = """async (html) => {
    const frame = Object.assign(document.createElement("iframe"), { srcdoc: html });
    await new Promise((loaded) => (document.body.appendChild(frame).onload = loaded));
    const find = (selector) => frame.contentDocument.querySelector(selector);
    while (find("#message").textContent.startsWith("Loading")) {
        await new Promise((later) => setTimeout(later, 20));
    }
    const pictures = [["#exposure", 1.5], ["#vignette", 0.1]].map(([slider, value]) => {
        Object.assign(find(slider), { value }).dispatchEvent(new Event("input"));
        return find("canvas").getContext("2d").getImageData(0, 0, 600, 400).data;
    });
    frame.remove();
    return pictures;
}"""


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "graded page.html"
    assert run_python(SCRIPT, "-o", path).stdout.startswith(f"wrote {path} (600 x 400)")
    return path


def test_the_sliders_grade_the_photograph(page, written):
    pictures = page.call(MOVE_THE_SLIDERS, written.read_text(encoding="utf-8"))
    for picture, vignette in zip(pictures, [0.6, 0.1], strict=True):
        pixels = picture.reshape(400, 600, 4).astype(int)
        assert np.abs(pixels[..., :3] - grade(np, load_photo(), 2**1.5, vignette)).max() <= 1
        assert (pixels[..., 3] == 255).all()


def test_the_page_works_from_disk(page, written, tmp_path):
    shot = tmp_path / "shot.png"
    flags = [f"--screenshot={shot}", "--window-size=1000,800", "--virtual-time-budget=10000"]
    with chromium.started(*flags, written.as_uri()) as process:
        assert process.wait(chromium.TIMEOUT) == 0
    red, _, blue = np.asarray(Image.open(shot).convert("RGB"), int).transpose(2, 0, 1)
    assert (red > blue + 40).sum() > 600 * 400 / 2  # the cup and the table, on a grey page


def test_the_input_is_never_overwritten(tmp_path):
    path = tmp_path / "photo.png"
    Image.new("RGB", (4, 4)).save(path)
    assert "would be overwritten" in run_python(SCRIPT, path, "-o", path).stderr
    assert load_photo(path).shape == (4, 4, 3)
