"""The photo example, run as a user runs it."""

import numpy as np
import pytest
from PIL import Image, ImageCms

from photos import load_photo
from tests.support.processes import NO_DRIVER, linux_only, run_python

SCRIPT = "examples/grade_photo.py"


def graded_in_float64(photo):
    encoded = photo / 255
    light = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    light *= 2**-0.4 * np.array([1.06, 1.0, 0.9])
    light = (2.51 * light**2 + 0.03 * light) / (2.43 * light**2 + 0.59 * light + 0.14)
    down, across = np.ogrid[-1 : 1 : photo.shape[0] * 1j, -1 : 1 : photo.shape[1] * 1j]
    light = np.clip(light * (1 - 0.6 * ((down**2 + across**2) / 2) ** 2)[..., None], 0, 1)
    return 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def test_one_launch_grades_the_default_photograph(new_backend, tmp_path):
    report = run_python(SCRIPT, "-o", tmp_path / "out.png").stdout
    assert f"renderer: {new_backend().renderer}\nlaunches: 1\n" in report
    error = load_photo(tmp_path / "out.png") - graded_in_float64(load_photo())
    assert np.abs(error).max() < 0.501


@linux_only
def test_with_no_driver_it_runs_on_numpy_and_says_what_to_install(tmp_path):
    report = run_python(SCRIPT, "-o", tmp_path / "out.jpg", **NO_DRIVER).stdout
    assert "libegl-mesa0" in report
    assert load_photo(tmp_path / "out.jpg").shape == (400, 600, 3)


@pytest.mark.parametrize(
    "problem", ["missing", "text", "truncated", "folder", "overwrite", "format"]
)
def test_a_bad_file_gets_one_line(tmp_path, problem):
    source, output = tmp_path / "in.png", tmp_path / "out.png"
    if problem == "folder":
        source.mkdir()
    elif problem == "text":
        source.write_text("not a picture")
    elif problem != "missing":
        Image.fromarray(load_photo()[:50, :50]).save(source)
    if problem == "truncated":
        source.write_bytes(source.read_bytes()[:500])
    output = {"overwrite": source, "format": tmp_path / "out.xyz"}.get(problem, output)
    failed = run_python(SCRIPT, source, "-o", output)
    assert failed.returncode == 1
    assert failed.stderr.count("\n") == 1
    assert str(tmp_path) in failed.stderr


def test_pictures_as_people_have_them_load_alike(tmp_path):
    grey = np.arange(48, dtype=np.uint8).reshape(6, 8) * 5
    picture = Image.fromarray(grey)
    rotated = Image.Exif()
    rotated[0x0112] = 6
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for name, image, options in [
        ("grey.png", picture, {}),
        ("palette.gif", picture, {}),
        ("alpha.png", picture.convert("RGBA"), {}),
        ("cmyk.tif", picture.convert("CMYK"), {}),
        ("deep.png", Image.fromarray(grey.astype(np.uint16) * 257), {}),
        ("sideways.png", picture.rotate(90, expand=True), {"exif": rotated}),
        ("profile.png", picture.convert("RGB"), {"icc_profile": srgb}),
    ]:
        image.save(tmp_path / name, **options)
        np.testing.assert_array_equal(load_photo(tmp_path / name), np.dstack([grey] * 3), name)
