"""`python -m glbackend.onnx MODEL --webgl FOLDER`."""

import sys

import numpy as np
import onnx
import pytest

from glbackend.onnx.__main__ import main
from tests.onnx.building import model_of, normal, worst_error
from tests.onnx.language_models import all_logits, grouped_model, growing_model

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
    const named = model.run({ scale: Float32Array.of(2), mask, ids });
    if (`${named.y.data}` !== `${outputs.y.data}`) throw Error("names give another result");
    for (const wrong of [{ ids, mask }, { ids, mask, scale: mask, more: mask }]) {
        const refusal = await model.runAsync(wrong).catch(String);
        if (!/TypeError: the inputs are {ids,mask,scale}/.test(refusal)) throw Error(refusal);
    }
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


GENERATE = """async (address, ids) => {
    const model = await (await import(address + "/model.js")).load(sharedContext);
    const logits = async (...ends) =>
        (await model.runAsync({ input_ids: ids.slice(...ends) })).logits;
    const found = [await logits(0, 4), await logits(4, 5), await logits(5, 6)];
    const refusal = await logits(0, 4).catch(String);
    found.push(await logits(6, 7));
    model.reset();
    found.push(await logits(0, 1));
    model.dispose();
    return [refusal, found.map(({ data }) => data)];
}"""


@pytest.mark.parametrize("build", [grouped_model, growing_model])
def test_a_saved_decoder_keeps_its_cache(page, tmp_path, monkeypatch, build):
    onnx.save(build(), path := tmp_path / "model.onnx")
    options = [f"--webgl={tmp_path}", "--shape=input_ids=1,4", "--max-length=8"]
    monkeypatch.setattr(sys, "argv", ["onnx", str(path), *options])
    assert main() == 0
    ids = np.int64([[3, 1, 4, 15, 9, 26, 5]])
    refusal, found = page.call(GENERATE, page.serve(tmp_path), ids)
    assert "go past max_length, 8" in refusal
    assert worst_error(np.stack(found), all_logits(build(), ids)[0, [3, 4, 5, 6, 0]]) < 2e-5


def test_a_model_with_a_cache_is_saved_as_a_decoder(command, tmp_path):
    onnx.save(grouped_model(), tmp_path / "model.onnx")
    status, printed = command()
    assert status == 0 and printed.endswith("  (1, 16)\n  (1, 1)\n"), printed
    assert "one batch size" in command("input_ids=1,4", "input_ids=2,4")[1]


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
