"""Files, refusals and bad inputs."""

import io
import pickle

import numpy as np
import onnx
import pytest
from onnx import helper

import glbackend as gl
from glbackend.onnx import InferenceSession, backend, load
from tests.onnx.building import model_of, normal
from tests.support.processes import run_python
from tools import write_onnx_ops

WEIGHT = normal(3, 400)
LINEAR = model_of("(float[n, 3] x) => (float[n, 400] y) { y = MatMul(x, w) }", w=WEIGHT)
ODD = model_of(
    """(float[2] x, bfloat16[2] b, bool c) => (float[2] y) {
        p = com.example.Magic(x)
        q = Relu <slope = 2.0> (p)
        r = Gelu <approximate = "fast"> (q)
        s = Cast <to = 17> (r)
        y = If (c) <
            then_branch = a () => (float[2] t) { t = MaxRoiPool <pooled_shape = [1, 1]> (x, x) },
            else_branch = b () => (float[2] e) { e = Identity(s) }>
    }"""
)
UNSUPPORTED = [
    "attribute approximate='fast' of Gelu",
    "attribute slope of Relu",
    "dtype bfloat16",
    "dtype float8e4m3fn",
    "op MaxRoiPool",
    "op com.example.Magic",
]


@pytest.fixture(autouse=True)
def on_numpy(shared_backends):
    with shared_backends("cpu"):
        yield


@pytest.fixture
def external(tmp_path):
    """The path of a model whose weights are in a file beside it."""
    path = tmp_path / "model" / "model.onnx"
    path.parent.mkdir()
    copy = onnx.load_from_string(LINEAR.SerializeToString())
    onnx.save(copy, path, save_as_external_data=True, location="weights.bin")
    return path


def test_a_model_comes_from_a_path_bytes_or_a_proto(external):
    for source in (external, str(external), LINEAR.SerializeToString(), LINEAR):
        model = load(source)
        assert model.inputs == [("x", np.float32, ("n", 3))]
        assert model.outputs == [("y", np.float32, ("n", 400))]
        np.testing.assert_array_equal(model.run(["y"], {"x": [[0, 1, 0]]})[0], WEIGHT[1:2])


def gives_the_weights(source):
    return np.array_equal(load(source).run(None, {"x": np.eye(3, dtype="f")})[0], WEIGHT)


def test_a_model_comes_from_an_open_file(external):
    with external.open("rb") as file:
        assert gives_the_weights(file)
    assert gives_the_weights(io.BytesIO(LINEAR.SerializeToString()))
    with external.open(encoding="utf-8") as file, pytest.raises(TypeError, match="binary mode"):
        load(file)


@pytest.fixture
def cached(external, tmp_path):
    """The model as Hugging Face's cache keeps it: links to files that are named by their hashes."""
    (tmp_path / "blobs").mkdir()
    for at, path in enumerate((external, external.with_name("weights.bin"))):
        path.rename(tmp_path / "blobs" / str(at))
        path.symlink_to(f"../blobs/{at}")
    return external


def test_a_model_and_its_data_may_be_links_to_blobs(cached):
    assert gives_the_weights(cached)


def test_the_data_of_a_linked_model_may_not_lie_elsewhere(cached, tmp_path):
    data = cached.with_name("weights.bin")
    outside = data.resolve().rename(tmp_path / "other")
    data.unlink()
    data.symlink_to(outside)
    with pytest.raises(ValueError, match="outside the model's folder"):
        load(cached)


def test_external_data_may_have_hard_links(external, tmp_path):
    (tmp_path / "twin").hardlink_to(external.with_name("weights.bin"))
    assert gives_the_weights(external)


def test_a_path_may_go_up_from_a_link(external, tmp_path):
    (external.parent / "inner").mkdir()
    (tmp_path / "link").symlink_to(external.parent / "inner")
    assert gives_the_weights(tmp_path / "link" / ".." / "model.onnx")


def test_an_input_with_a_default_may_be_fed():
    proto = model_of(
        """(float[n, 3] x, float[3, 400] w, int64[2] sizes) => (float[a, b] y) {
            turned = Neg(sizes)
            shape = Neg(turned)
            product = MatMul(x, w)
            y = Reshape(product, shape)
        }""",
        w=WEIGHT,
        sizes=np.int64([-1, 200]),
    )
    model, x = load(proto), np.eye(3, dtype="f")
    assert [port.name for port in model.inputs] == ["x"]
    for fed, expected in (
        ({"sizes": [-1, 100]}, WEIGHT.reshape(-1, 100)),
        ({"w": 2 * WEIGHT}, 2 * WEIGHT.reshape(-1, 200)),
        ({"w": -WEIGHT, "sizes": [3, 400]}, -WEIGHT),
        ({}, WEIGHT.reshape(-1, 200)),
    ):
        np.testing.assert_array_equal(model(x, **fed)["y"].numpy(), expected, strict=True)
    fresh = load(proto)
    inside_jit = gl.jit(lambda w: fresh(x, w=w)["y"])
    np.testing.assert_array_equal(inside_jit(gl.asarray(-WEIGHT)).numpy().ravel(), -WEIGHT.ravel())
    with pytest.raises(TypeError, match="'w' must be float32"):
        model(x, w=WEIGHT.astype("d"))


def test_a_session_answers_as_onnx_runtimes(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    proto = model_of(
        """(float[n, ?] x, double[1] k) => (double[n, ?] y, int64[2] sizes) {
            wide = Cast <to = 11> (x)
            y = Mul(wide, k)
            sizes = Shape(x)
        }""",
        k=np.float64([3]),
    )
    proto.producer_name, proto.doc_string, proto.domain = "tests", "It scales.", "org.example"
    helper.set_model_props(proto, {"labels": "cat,dog"})
    onnx.save(proto, path := tmp_path / "model.onnx")
    ours, theirs = (
        kind(path, runtime.SessionOptions(), providers=["CPUExecutionProvider"])
        for kind in (InferenceSession, runtime.InferenceSession)
    )
    for method in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        expected = [(x.name, x.type, x.shape) for x in getattr(theirs, method)()]
        assert [(x.name, x.type, x.shape) for x in getattr(ours, method)()] == expected
    for field, value in ours.get_modelmeta()._asdict().items():
        assert value == getattr(theirs.get_modelmeta(), field)
    for names, more in ((None, {}), (["sizes", "y"], {"k": np.float64([5])})):
        feeds = {"x": normal(2, 3), **more}
        for got, want in zip(ours.run(names, feeds), theirs.run(names, feeds), strict=True):
            np.testing.assert_array_equal(got, want, strict=True)


def test_one_message_lists_all_that_is_unsupported():
    with pytest.raises(ValueError, match="not supported") as caught:
        load(ODD)
    assert str(pickle.loads(pickle.dumps(caught.value))).endswith(": " + "; ".join(UNSUPPORTED))
    assert not backend.is_compatible(ODD)


@pytest.mark.parametrize("opset", [6, 99])
def test_an_opset_out_of_range_is_refused(opset):
    with pytest.raises(ValueError, match=f"opset {opset} "):
        load(model_of("(float[2] x) => (float[2] y) { y = Relu(x) }", opset))


def test_no_truncation_of_a_file_loads():
    data = model_of(
        "(float[2] x) => (float[2] y) { y = Add(x, w) }", w=normal(2)
    ).SerializeToString()
    for broken in (
        *(data[:end] for end in range(len(data))),
        b"\x89PNG\r\n\x1a\n",
        b"<html></html>",
    ):
        with pytest.raises(ValueError, match="not an ONNX file, or it is truncated"):
            load(broken)


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("y = Add(x, z)", "reads 'z', which no earlier node makes"),
        ("y = Add(x)", "cannot take 1 inputs"),
        ("y = Concat(x, x)", "lacks its attribute axis"),
        ("z = Relu(x)", "nothing makes its output 'y'"),
        ("y = Relu(x) y = Neg(x)", "two nodes make 'y'"),
        ('y = Softmax <axis = "last"> (x)', "attribute axis of the wrong type"),
    ],
)
def test_a_damaged_graph_is_refused(node, cause):
    with pytest.raises(ValueError, match=cause):
        load(model_of(f"(float[2] x) => (float[2] y) {{ {node} }}"))


def test_an_op_whose_name_is_not_text_is_refused():
    data = model_of("(float[2] x) => (float[2] y) { y = Relu(x) }").SerializeToString()
    with pytest.raises(ValueError, match="not UTF-8"):
        load(data.replace(b"Relu", b"Re\xffu"))


def test_external_data_that_is_missing_or_short_is_named(external):
    with pytest.raises(ValueError, match="load the model from its path"):
        load(external.read_bytes())
    data = external.with_name("weights.bin")
    data.write_bytes(data.read_bytes()[:100])
    with pytest.raises(ValueError, match=r"weights\.bin', which cannot be read"):
        load(external)
    data.unlink()
    with pytest.raises(FileNotFoundError, match=r"weights\.bin', which is missing"):
        load(external)


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_external_data_outside_the_folder_is_refused(external, way):
    outside = external.with_name("weights.bin").rename(external.parent.parent / "weights.bin")
    if way == "link":
        external.with_name("weights.bin").symlink_to(outside)
    else:
        proto = onnx.load(external, load_external_data=False)
        location = proto.graph.initializer[0].external_data[0]
        location.value = "../weights.bin" if way == "relative" else str(outside)
        external.write_bytes(proto.SerializeToString())
    with pytest.raises(ValueError, match="outside the model's folder"):
        load(external)


@pytest.mark.parametrize(
    ("feeds", "error", "cause"),
    [
        ({"z": normal(1, 3)}, ValueError, r"no input 'z'; the model's inputs are \['x'\]"),
        ({}, ValueError, "input 'x' is missing"),
        ({"x": np.zeros((1, 3))}, TypeError, "'x' must be float32, not float64"),
        ({"x": normal(1, 4)}, ValueError, r"shape \(n, 3\), not \(1, 4\)"),
        ({"x": normal(3)}, ValueError, r"shape \(n, 3\), not \(3,\)"),
        ({"x": gl.Backend("cpu").asarray(normal(1, 3))}, ValueError, "another backend"),
    ],
)
def test_a_wrong_input_is_named(feeds, error, cause):
    with pytest.raises(error, match=cause):
        load(LINEAR)(**feeds)


def test_a_dict_of_inputs_is_refused_with_the_remedy():
    with pytest.raises(TypeError, match=r"model\(\*\*inputs\)"):
        load(LINEAR)({"x": normal(1, 3)})


def test_a_fault_in_a_run_names_its_node_and_sizes_that_clash():
    model = load(model_of("(float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }"))
    with pytest.raises(
        ValueError, match=r"n is 2 in input 'a' but 3 in 'b', and then Add node 'y'"
    ):
        model(normal(2), normal(3))
    with pytest.raises(ValueError, match="no output 'z'"):
        model.run(["z"], {})


def test_the_command_prints_inputs_outputs_and_what_is_unsupported(tmp_path):
    onnx.save(ODD, tmp_path / "odd.onnx")
    printed = run_python("-m", "glbackend.onnx", tmp_path / "odd.onnx")
    assert [line.strip() for line in printed.stdout.splitlines()] == [
        *("inputs:", "x: float32 (2)", "b: bfloat16 (2)", "c: bool ()"),
        *("outputs:", "y: float32 (2)", "unsupported:", *UNSUPPORTED),
    ]
    assert printed.returncode == 1


def test_the_standard_backend_runs_models_and_nodes():
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA")
    assert backend.run_model(LINEAR, [normal(2, 3)])["y"].shape == (2, 400)
    (found,) = backend.run_node(helper.make_node("Div", ["a", "b"], ["c"]), np.int64([[-7], [2]]))
    np.testing.assert_array_equal(found, np.int64([-3]), strict=True)


def test_the_table_of_ops_is_not_stale():
    written = write_onnx_ops.PAGE.read_text(encoding="utf-8")
    assert written == write_onnx_ops.page(), "run python -m tools.write_onnx_ops"
