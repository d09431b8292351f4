"""Finds and loads published models. What goes wrong ends the program with one line."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import glbackend as gl


def open_backend() -> gl.Backend:
    """A backend on which every kernel is a shader."""
    try:
        return gl.Backend("gl", strict=True)
    except gl.ContextError as error:
        sys.exit(" ".join(str(error).split()))


def model_file(repository: str, name: str, folder: str | Path | None = None) -> Path:
    """The file `name` in `folder`; with no folder, from Hugging Face, which caches it."""
    if folder is not None:
        path = Path(folder).expanduser() / name
        if not path.is_file():
            sys.exit(f"{folder} is not a folder that holds the {name} of {repository}")
        return path
    try:
        return Path(hf_hub_download(repository, name))
    except Exception as error:  # the hub's HTTP client has errors of its own
        cause = str(error).strip().partition("\n")[0]
        sys.exit(f"cannot download {name} of {repository} ({cause}); see --help for local files")


def load_weights(path: Path, backend: gl.Backend) -> dict[str, gl.Tensor]:
    """The floating-point tensors of a safetensors file, as float32."""
    try:
        arrays = load_file(path)
    except (OSError, SafetensorError, TypeError, AttributeError) as error:
        sys.exit(f"cannot read {path} as safetensors in float16, float32 or float64: {error}")
    return {
        name: backend.asarray(array, gl.float32)
        for name, array in arrays.items()
        if array.dtype.kind == "f"
    }


def read_tokenizer(path: Path) -> Tokenizer:
    """Read a tokenizer.json, with no padding and no truncation."""
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing more specific
        sys.exit(f"cannot read {path} as a tokenizer: {error}")
    if hasattr(tokenizer, "compile"):  # tokenizers 1.0 and later
        tokenizer.truncation = tokenizer.padding = None
        tokenizer = tokenizer.compile()
    else:
        tokenizer.no_truncation()
        tokenizer.no_padding()
    return tokenizer


@contextmanager
def expecting(repository: str, path: Path) -> Iterator[None]:
    """Blames the weights at `path` if the network cannot be built from them."""
    try:
        yield
    except KeyError as error:
        sys.exit(f"{path} does not hold {repository}: it has no {error}")
    except (ValueError, IndexError) as error:
        sys.exit(f"{path} does not hold {repository}: {error}")


def summary(backend: gl.Backend) -> str:
    stats = backend.stats()
    return (
        f"{backend.renderer}: {stats.launches} launches of {stats.compiles} programs, "
        f"{stats.cpu_kernels} CPU kernels"
    )
