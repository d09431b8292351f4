"""Calls JavaScript in headless Chromium, on a page served over loopback."""

import io
import json
import mimetypes
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Empty, Queue
from urllib.parse import unquote, urlsplit

import numpy as np

CHROMIUM = shutil.which(os.environ.get("CHROMIUM", "chromium"))
NOT_FOUND = "no Chromium: install Debian's chromium, or name the program in CHROMIUM"
TIMEOUT = 300

_FLAGS = """
    --headless --use-angle=swiftshader --enable-unsafe-swiftshader --disable-gpu-watchdog
    --no-first-run --disable-background-networking --disable-component-update --disable-sync
    --disable-quic --no-proxy-server
"""
_ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
_RUN = """async (text, ...inputs) => {
    const model = await (await importText(text)).load(sharedContext);
    try { return model.run(...inputs); } finally { model.dispose(); }
}"""


class PageError(Exception):
    """What the JavaScript threw."""


class Page:
    """Sends calls to page.js. Arguments and results are JSON, with flat arrays anywhere in it."""

    def __init__(self):
        self.calls, self.replies = Queue(), Queue()
        self.is_stuck = False
        self.folders = {}

    def serve(self, folder):
        """The address, on this page's server, of the files in `folder`."""
        name = f"folder{len(self.folders)}"
        self.folders[name] = Path(folder).resolve()
        return f"/{name}"

    def file(self, address):
        name, _, rest = unquote(urlsplit(address).path)[1:].partition("/")
        if name not in self.folders:
            return None
        path = (self.folders[name] / rest).resolve()
        return path if path.is_file() and path.is_relative_to(self.folders[name]) else None

    def call(self, function, *arguments):
        if self.is_stuck:  # a late reply would be taken for this call's
            raise TimeoutError("Chromium has stopped answering")
        self.calls.put(_encode([function, *arguments]))
        reply = _decode(self.next_reply())
        if "error" in reply:
            raise PageError(reply["error"])
        return reply.get("result")

    def next_reply(self):
        try:
            return self.replies.get(timeout=TIMEOUT)
        except Empty:
            self.is_stuck = True
            raise TimeoutError(f"Chromium gave no answer in {TIMEOUT} seconds") from None

    def run(self, module, *inputs):
        """The outputs of an exported module, as arrays."""
        return [_shaped(**out) for out in self.call(_RUN, module, *inputs)]


def _shaped(data, shape):
    is_complex = data.size == 2 * np.prod(shape) > 0
    return (data.view(np.complex64) if is_complex else data).reshape(shape)


@contextmanager
def started(*arguments):
    """A Chromium process with an empty profile, which reaches no other machine."""
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [*_FLAGS.split(), _ONLY_LOOPBACK, *as_root, f"--user-data-dir={profile}"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([CHROMIUM, *flags, *arguments], start_new_session=True, **quiet)
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


@contextmanager
def open_page(*flags):
    page = Page()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/":
                script = Path(__file__).with_name("page.js").read_bytes()
                html = b'<!doctype html><meta charset="utf-8"><script type="module">%s</script>'
                self.send(html % script, "text/html")
            elif path := page.file(self.path):
                self.send(path.read_bytes(), mimetypes.guess_type(path)[0])
            else:
                self.send_error(404)

        def do_POST(self):
            page.replies.put(self.rfile.read(int(self.headers["Content-Length"])))
            self.send(page.calls.get())

        def send(self, body, kind=None):
            self.send_response(200)
            self.send_header("Content-Type", kind or "application/octet-stream")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            # These two give a page threads and a fine clock.
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
            self.end_headers()
            with suppress(ConnectionError):  # the page may give up on a file
                self.wfile.write(body)

        def log_message(self, *message):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with started(*flags, f"http://127.0.0.1:{server.server_port}/"):
                page.next_reply()
                yield page
        finally:
            server.shutdown()


_ARRAY_NAMES = {"bool": "Uint8", "int64": "BigInt64", "uint64": "BigUint64", "complex64": "Float32"}


def _encode(message):
    arrays = []

    def mention(array):
        arrays.append(array.tobytes())
        name = _ARRAY_NAMES.get(array.dtype.name, array.dtype.name.capitalize())
        return {"typedArray": f"{name}Array", "bytes": array.nbytes}

    return b"".join([json.dumps(message, default=mention).encode(), b"\n", *arrays])


def _decode(message):
    stream = io.BytesIO(message)

    def revive(value):
        if "typedArray" not in value:
            return value
        dtype = value["typedArray"].lower().removesuffix("array").removesuffix("clamped")
        dtype = dtype.removeprefix("big")
        return np.frombuffer(stream.read(value["bytes"]), dtype)

    return json.loads(stream.readline(), object_hook=revive)


def runs_in_browser(item):
    """Check that a test takes the fixture `page`, and not a parameter of that name."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return "page" in item.fixturenames and "page" not in parameters
