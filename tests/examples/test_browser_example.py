"""The pages that export_to_browser.py and the other examples write."""

import io

import numpy as np
import pytest
from PIL import Image

import glbackend as gl
from export_to_browser import SHORTEST_SIDE
from grade_photo import grade
from photos import load_photo
from reaction_diffusion import PATTERNS, GrayScott, palette, seeded, shade
from reaction_diffusion_page import STEPS_A_FRAME
from tests.support import chromium
from tests.support.processes import run_python

SCRIPT = "examples/export_to_browser.py"

# Opens a page in a frame, and runs statements on it. Its canvas keeps its picture, to be read.
IN_A_FRAME = """async (address, statements, given) => {
    const frame = document.createElement("iframe");
    const keep = `<script>const real = HTMLCanvasElement.prototype.getContext;
        HTMLCanvasElement.prototype.getContext = function (kind) {
            return real.call(this, kind, { preserveDrawingBuffer: true });
        };</script><base href="${address}">`;
    frame.srcdoc = keep + await (await fetch(address)).text();
    await new Promise((loaded) => (document.body.appendChild(frame).onload = loaded));
    const find = (selector) => frame.contentDocument.querySelector(selector);
    const message = async (pattern) => {
        while (!pattern.test(find("#message").textContent)) {
            const { textContent } = find("#message");
            if (textContent.startsWith("Cannot")) throw Error(textContent);
            await new Promise((later) => setTimeout(later, 20));
        }
        return find("#message").textContent;
    };
    const pixels = () => {
        const { width, height } = find("canvas");
        const surface = new OffscreenCanvas(width, height).getContext("2d");
        surface.drawImage(find("canvas"), 0, 0);
        return surface.getImageData(0, 0, width, height).data;
    };
    try { return await eval(`(async () => { ${statements} })()`); } finally { frame.remove(); }
}"""

DROP_AND_SLIDE = """
    const drop = (bytes, name) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([bytes], name));
        find("h1").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    };
    await message(/^Graded/);
    drop("words", "notes.txt");
    const refusal = await message(/^Cannot/);
    find("#message").textContent = "";
    drop(given, "photo.png");
    await message(/^Graded/);
    for (const [slider, value] of [["#exposure", 1.5], ["#vignette", 0.1]]) {
        Object.assign(find(slider), { value }).dispatchEvent(new Event("input"));
    }
    await message(/^Graded/);
    return [refusal, pixels()];
"""

GROW_AND_START_AGAIN = """
    await message(/^[1-9]\\d\\d+ steps/);
    find("#pause").click();
    find("#reset").click();
    await message(new RegExp(`^${given} steps`));
    return pixels();
"""

LEARN_ANOTHER_PICTURE = """
    const choose = (bytes, name) => {
        const { items, files } = new DataTransfer();
        items.add(new File([bytes], name));
        return Object.assign(find("input"), { files }).onchange();
    };
    await message(/steps/);
    await choose("words", "notes.txt");
    const refusal = find("#refusal").textContent;
    await choose(given, "picture.png");
    await message(/^[1-9]\\d steps/);
    const last = await message(/^[1-9]\\d\\d steps/);
    return [refusal, last, pixels()];
"""


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "graded page.html"
    assert run_python(SCRIPT, "-o", path).stdout.startswith(f"wrote {path} (600 x 400)")
    return path


def test_the_sliders_grade_a_picture_that_is_dropped_on_the_page(page, written):
    photo, png = Image.fromarray(load_photo()).resize([SHORTEST_SIDE] * 2), io.BytesIO()
    photo.save(png, "PNG", compress_level=1)
    address = f"{page.serve(written.parent)}/{written.name}"
    given = np.frombuffer(png.getvalue(), np.uint8)
    refusal, found = page.call(IN_A_FRAME, address, DROP_AND_SLIDE, given)
    assert "notes.txt is not a picture" in refusal
    pixels = found.reshape(*photo.size, 4).astype(int)
    assert np.abs(pixels[..., :3] - grade(np, np.asarray(photo), 2**1.5, 0.1)).max() <= 1
    assert (pixels[..., 3] == 255).all()


def test_the_photograph_shows_until_it_is_graded(page, written):
    statements = """
        while (!find("canvas").style.background) await new Promise((later) => setTimeout(later));
        const meanwhile = [find("#message").textContent, find("canvas").style.backgroundImage];
        const photo = await fetch(meanwhile[1].slice(5, -2));
        const { width } = await createImageBitmap(await photo.blob());
        await message(/^Graded/);
        return [meanwhile[0], width, find("canvas").style.background];"""
    text, *shown = page.call(IN_A_FRAME, f"{page.serve(written.parent)}/{written.name}", statements)
    assert not text.startswith("Graded") and shown == [600, ""]


def test_the_page_works_from_disk(page, written, tmp_path):
    shot = tmp_path / "shot.png"
    # The budget is large because waiting for the GPU uses it up far faster than real time.
    flags = [f"--screenshot={shot}", "--window-size=1000,800", "--virtual-time-budget=1000000000"]
    with chromium.started(*flags, written.as_uri()) as process:
        assert process.wait(chromium.TIMEOUT) == 0
    red, _, blue = np.asarray(Image.open(shot).convert("RGB"), int).transpose(2, 0, 1)
    assert (red > blue + 40).sum() > 600 * 400 / 2  # the cup and the table, on a grey page


def test_the_input_is_never_overwritten(tmp_path):
    path = tmp_path / "photo.png"
    Image.new("RGB", (4, 4)).save(path)
    assert "would be overwritten" in run_python(SCRIPT, path, "-o", path).stderr
    assert load_photo(path).shape == (4, 4, 3)


def test_the_pattern_grows_and_starts_again(page, tmp_path):
    result = run_python("examples/reaction_diffusion_page.py", "-o", tmp_path, "--size", "32")
    assert result.returncode == 0, result.stderr
    address = f"{page.serve(tmp_path)}/index.html"
    found = page.call(IN_A_FRAME, address, GROW_AND_START_AGAIN, STEPS_A_FRAME)
    host = gl.Backend("cpu")
    pattern = GrayScott(*map(host.asarray, seeded(32, seed=0)), *PATTERNS["coral"])
    for _ in range(STEPS_A_FRAME):
        pattern.step()
    wanted = palette()[shade(pattern.v).numpy()]
    assert np.abs(found.reshape(32, 32, 4)[..., :3].astype(int) - wanted).max() <= 5  # one level


def test_the_network_learns_the_picture_that_the_user_chooses(page, tmp_path):
    result = run_python("examples/learn_picture_page.py", "-o", tmp_path, "--size", "16")
    assert result.returncode == 0, result.stderr
    photo, png = Image.fromarray(load_photo()).resize((16, 16)), io.BytesIO()
    photo.save(png, "PNG")
    address, given = f"{page.serve(tmp_path)}/index.html", np.frombuffer(png.getvalue(), np.uint8)
    refusal, message, found = page.call(IN_A_FRAME, address, LEARN_ANOTHER_PICTURE, given)
    assert "notes.txt is not a picture" in refusal
    assert float(message.split()[-2]) > 30  # decibels
    assert np.abs(found.reshape(16, 16, 4)[..., :3].astype(int) - photo).mean() < 6


@pytest.mark.parametrize(
    "example", ["reaction_diffusion_page", "learn_picture_page", "generate_text_page"]
)
def test_another_page_in_the_folder_is_never_overwritten(tmp_path, example):
    (tmp_path / "index.html").write_text("mine")
    result = run_python(f"examples/{example}.py", "-o", tmp_path)
    assert "is another page" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
