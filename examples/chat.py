"""A chat model's folder: finds or builds it, and reads its tokenizer and its template."""

import argparse
import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub.constants import HF_HUB_CACHE
from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

import glbackend as gl
import glbackend.onnx
from pretrained import model_file, read_tokenizer

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def built(repository: str) -> Path:
    """Have ONNX Runtime GenAI turn a published model into 4-bit ONNX, once, and give its folder."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "glbackend"
    folder = cache / f"{repository.replace('/', '--')}-int4"
    if folder.is_dir():
        return folder
    if find_spec("onnxruntime_genai") is None:
        sys.exit(f"{repository} is no folder, and building it needs: pip install '.[models]'")
    print(f"building {repository} in {folder}", file=sys.stderr)
    cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cache) as draft:
        options = ["-m", repository, "-o", "model", "-p", "int4", "-e", "cpu", "-c", HF_HUB_CACHE]
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", *options]
        command += ["--extra_options", "hf_token=false"]
        run = subprocess.run(command, cwd=draft, capture_output=True, text=True, check=False)
        if run.returncode:
            cause = run.stderr.strip().rpartition("\n")[2]
            sys.exit(f"cannot build {repository} ({cause}); see --help for local files")
        Path(draft, "model").replace(folder)
    return folder


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        default=REPOSITORY,
        metavar="SOURCE",
        help="a folder with an ONNX model and its tokenizer's files, or a Hugging Face repository "
        "to build one from; default: %(default)s",
    )
    parser.add_argument(
        "--onnx", default="model.onnx", metavar="NAME", help="its file; default: %(default)s"
    )
    parser.add_argument(
        "--max-length", type=int, default=512, help="tokens, with the question's; default: 512"
    )
    parser.add_argument(
        "--top-k", type=int, default=40, help="how many tokens are drawn from; default: 40"
    )


class Chat:
    """What goes wrong ends the program with one line."""

    def __init__(self, arguments: argparse.Namespace, backend: gl.Backend) -> None:
        if arguments.top_k < 1:
            sys.exit("--top-k must be at least 1")
        self.top_k, folder = arguments.top_k, Path(arguments.model).expanduser()
        folder = folder if folder.exists() else built(arguments.model)
        self.tokenizer_file, settings, path = (
            model_file("a chat model", name, folder)
            for name in ("tokenizer.json", "tokenizer_config.json", arguments.onnx)
        )
        self.tokenizer = read_tokenizer(self.tokenizer_file)
        try:
            self._settings = json.loads(settings.read_text(encoding="utf-8"))
            if (template := folder / "chat_template.jinja").exists():
                self._settings["chat_template"] = template.read_text(encoding="utf-8")
            (self.end,) = self.tokens(self._settings["eos_token"])
            model = glbackend.onnx.load(path, device=backend)
            self.decoder = glbackend.onnx.Decoder(model, arguments.max_length)
        except KeyError as error:
            sys.exit(f"{settings} has no {error}")
        except (OSError, ValueError, TypeError) as error:
            sys.exit(f"cannot run {path}: {error}")

    def tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def prompt(self, question: str) -> str:
        """Put the question in the model's template. A model with none just continues it."""
        template = self._settings.get("chat_template", "{{ messages[0].content }}")
        given = {"messages": [{"role": "user", "content": question}], "add_generation_prompt": True}
        environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        try:
            return environment.from_string(template).render(self._settings | given)
        except (TemplateError, TypeError) as error:
            sys.exit(f"cannot use the model's chat template: {error}")


def sample(logits: gl.Tensor, top_k: int, temperature: gl.Tensor, draw: gl.Tensor) -> gl.Tensor:
    """Pick (batch, 1) tokens among the likeliest. `draw` is uniform, from 0 to 1."""
    scores, tokens = gl.top_k(gl.astype(logits, gl.float32), min(top_k, logits.shape[-1]))
    weights = gl.exp((scores - scores[:, :1]) / gl.maximum(temperature, 1e-6))
    totals = gl.cumulative_sum(weights, axis=-1)
    choice = gl.sum(totals[:, :-1] < draw * totals[:, -1:], axis=-1, keepdims=True)
    return gl.take_along_axis(tokens, choice, axis=-1)
