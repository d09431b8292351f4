"""`python -m glbackend.onnx MODEL --webgl FOLDER`."""

import sys

import numpy as np
import onnx
import pytest

from glbackend.onnx.__main__ import main
from tests.onnx.building import model_of, normal

TABLE = normal(50, 8)
MODEL = """(int64[batch, length] ids, float[batch, length, 1] mask, float scale)
=> (float[batch, length, 8] y) {
    rows = Gather(table, ids)
    masked = Mul(rows, mask)
    y = Mul(masked, scale)
}"""
RUN = """async (address, ids, mask) => {
    const model = await (await import(address + "/model.js")).load(sharedContext);
    const outputs = await model.runAsync(ids, mask, Float32Array.of(2));
    model.dispose();
    return [model.inputs.map(({ name }) => name), outputs];
}"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs it with these shapes, and gives its status and all that it printed."""
    onnx.save(model_of(MODEL, table=TABLE), tmp_path / "model.onnx")

    def run(*shapes):
        options = [f"--webgl={tmp_path / 'web'}", *(f"--shape={shape}" for shape in shapes)]
        monkeypatch.setattr(sys, "argv", ["onnx", str(tmp_path / "model.onnx"), *options])
        return main(), "".join(capsys.readouterr())

    return run


def test_the_saved_model_runs(command, page, tmp_path):
    assert command("ids=1,3", "ids=2,5")[0] == 0
    ids, mask = np.arange(10).reshape(2, 5) * 5, normal(2, 5, 1)
    names, outputs = page.call(RUN, page.serve(tmp_path / "web"), ids, mask)
    assert (names, outputs["y"]["shape"]) == (["ids", "mask", "scale"], [2, 5, 8])
    assert outputs["y"]["data"].tolist() == (TABLE[ids] * mask * 2).ravel().tolist()


def test_named_axes_take_sizes(command):
    status, printed = command("batch=1", "length=4,16")
    assert status == 0
    assert printed.endswith("  (1, 4) (1, 4, 1) ()\n  (1, 16) (1, 16, 1) ()\n")


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([], "(batch, length) of input 'ids' is open: add --shape ids=SIZES"),
        (["ids=1x3"], "takes NAME=SIZES"),
        (["ids=1,-3"], "takes NAME=SIZES"),
        (["tokens=1,3"], "'tokens' is none of the inputs"),
        (["ids=1,3", "length=4"], "length is given as both 3 and 4"),
        (["batch=1,2", "length=3,4,5"], "give batch once, or once for each of the 3"),
        (["ids=1,3,4"], "'ids' must have shape (batch, length)"),
    ],
)
def test_wrong_shapes_are_explained(command, tmp_path, shapes, message):
    status, printed = command(*shapes)
    assert status == 2 and message in printed, printed
    assert not (tmp_path / "web").exists()
