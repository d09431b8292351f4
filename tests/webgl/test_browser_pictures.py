"""A browser's pictures as inputs, and results that are drawn on a canvas."""

import numpy as np
import pytest

import glbackend as gl
from tests.support.chromium import PageError

RGBA = np.random.default_rng(0).integers(256, size=(18, 37, 4), dtype=np.uint8)
OPAQUE = RGBA | np.uint8([0, 0, 0, 255])

PICTURES = """
    const data = new ImageData(new Uint8ClampedArray(bytes), 37);
    const canvas = Object.assign(document.createElement("canvas"), { width: 37, height: 18 });
    canvas.getContext("2d").putImageData(data, 0, 0);
    const pixelsOf = (source) => {
        const surface = new OffscreenCanvas(source.width, source.height).getContext("2d");
        surface.drawImage(source, 0, 0);
        return surface.getImageData(0, 0, source.width, source.height).data;
    };
"""


@pytest.fixture(scope="module")
def script(saved):
    """A model of 4 channels at one size, and of 3 at another, which inverts its input."""
    others = [(np.zeros((5, 7, 3), np.uint8),)]
    run = saved(lambda x: {"sum": gl.sum(x), "inverse": ~x}, RGBA, more_shapes=others)
    return lambda statements, pixels=OPAQUE: run(PICTURES + statements, bytes=pixels)


def test_every_kind_of_picture_goes_in_top_row_first(script):
    results = script("""
        const image = Object.assign(new Image(3, 3), { src: canvas.toDataURL() });
        await image.decode();
        const offscreen = new OffscreenCanvas(37, 18);
        offscreen.getContext("2d").drawImage(canvas, 0, 0);
        const frame = new VideoFrame(canvas, { timestamp: 0 }), model = await load();
        const all = [data, canvas, image, await createImageBitmap(data), offscreen, frame];
        const results = all.map((picture) => model.run(picture).inverse.data);
        frame.close();
        return results;
    """)
    assert [np.abs(x.astype(int) - ~OPAQUE.ravel()).max() for x in results] == [0] * 6


def test_a_video_goes_in_top_row_first(script):
    flag = np.full_like(RGBA, 255)
    flag[:8, :, 0] = flag[:, :16, 2] = 40
    inverse = script(
        """const video = Object.assign(document.createElement("video"), { muted: true });
        video.srcObject = canvas.captureStream();
        const playing = video.play();
        canvas.getContext("2d").putImageData(data, 0, 0);
        await playing;
        return (await load()).run(video).inverse.data;""",
        flag,
    )
    assert np.abs(inverse.astype(int) - ~flag.ravel()).mean() < 8  # video has coarser colours


def test_alpha_is_kept_apart_or_dropped_whatever_the_contexts_state(script):
    four, bitmap, three = script(
        """const gl = newContext(), model = await load(gl);
        gl.pixelStorei(gl.UNPACK_FLIP_Y_WEBGL, true);
        gl.pixelStorei(gl.UNPACK_PREMULTIPLY_ALPHA_WEBGL, true);
        const small = new ImageData(data.data.slice(0, 5 * 7 * 4), 7);
        const bitmap = await createImageBitmap(data, { premultiplyAlpha: "none" });
        return [data, bitmap, small].map((picture) => model.run(picture).inverse);""",
        RGBA,
    )
    assert four["data"].tobytes() == bitmap["data"].tobytes() == (~RGBA).tobytes()
    assert three["shape"] == [5, 7, 3]
    assert three["data"].tobytes() == (~RGBA).reshape(-1, 4)[:35, :3].tobytes()


def test_a_picture_with_other_pixels_than_it_claims_is_refused(script):
    errors = script("""const model = await load(), pictures = [];
        const svg = 'data:image/svg+xml,<svg xmlns="http://www.w3.org/2000/svg" width="37" ' +
            'height="18"><rect width="37" height="18"/></svg>';
        for (const [width, height] of [[20, 9], [74, 36]]) {
            const image = Object.assign(new Image(width, height), { src: svg });
            await image.decode();
            const other = new OffscreenCanvas(width, height);
            other.getContext("2d").fillRect(0, 0, width, height);
            const claim = { timestamp: 0, displayWidth: 37, displayHeight: 18 };
            pictures.push(image, new VideoFrame(other, claim));
        }
        const errors = [];
        for (const each of pictures) errors.push(await model.runAsync(each).then(() => "", String));
        model.run(data);
        const gl = newContext(), [first, second] = await Promise.all([load(gl), load(gl)]);
        const waiting = first.runAsync(pictures[0]).then(() => "", String);
        second.run(data); // which reads the context's error before `first` can
        return [...errors, await waiting];""")
    assert ["is a picture scaled?" in error for error in errors] == [True] * 5


def test_a_waiting_call_has_the_picture_as_it_was(script):
    sums = script("""const model = await load(), surface = canvas.getContext("2d");
        const calls = [10, 20, 30].map((red) => {
            surface.fillStyle = `rgb(${red} 0 0)`;
            surface.fillRect(0, 0, 37, 18);
            return model.runAsync(canvas);
        });
        return (await Promise.all(calls)).map(({ sum }) => sum.data[0]);""")
    assert sums == [18 * 37 * (255 + red) for red in (10, 20, 30)]


@pytest.mark.parametrize(
    "setup",
    [
        "target = canvas, model = await load()",
        "target = new OffscreenCanvas(1, 1), model = await load(target.getContext('webgl2'))",
        """target = document.createElement("canvas"), options = { premultipliedAlpha: false },
            model = await load(target.getContext("webgl2", options))""",
    ],
)
def test_a_picture_is_drawn_and_not_read_back(script, setup):
    pixels = RGBA.copy()
    pixels[..., 3] = np.where(RGBA[..., 3] < 200, 0, 127)
    reads, outputs, large, small = script(
        f"""const {setup}, prototype = WebGL2RenderingContext.prototype;
        const {{ readPixels }} = prototype, reads = [];
        prototype.readPixels = function (...given) {{
            reads.push(given[2] * given[3]);
            readPixels.apply(this, given);
        }};
        const outputs = await model.draw(target, data), large = pixelsOf(target);
        prototype.readPixels = readPixels;
        await model.draw(target, bytes.subarray(0, 105));
        return [reads, outputs, large, pixelsOf(target)];""",
        pixels,
    )
    assert reads == [1]  # the sum
    assert outputs["inverse"] == {"data": None, "shape": [18, 37, 4]}
    assert outputs["sum"]["data"].tolist() == [pixels.sum()]
    error = np.abs(large.reshape(RGBA.shape).astype(int) - ~pixels)
    assert error.max() <= 2 and not error[pixels[..., 3] == 0].any()  # a canvas premultiplies
    assert small.reshape(35, 4)[:, :3].tobytes() == (~pixels).tobytes()[:105]
    assert (small[3::4] == 255).all()


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("(await load()).run(new ImageData(18, 37));", r"\[18,37,4\].*not a picture \(\[37,18\]\)"),
        ("(await load()).run(document.createElement('video'));", "input 0 has not loaded yet"),
        ("await (await load()).draw(sharedContext.canvas, data);", "needs a 2D canvas"),
        ("await (await load()).draw(data);", "needs a 2D canvas"),
        ("await (await load(sharedContext)).draw(canvas, data);", "the context's own canvas"),
    ],
)
def test_wrong_pictures_and_canvases(script, statements, message):
    with pytest.raises(PageError, match=message):
        script(statements)
