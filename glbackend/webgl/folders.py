"""Replaces the model in a folder, whole or not at all, and touches no other file."""

import json
import os
import re
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from secrets import token_hex

MODULE, DECLARATIONS = "model.js", "model.d.ts"

_STAMP = "// Checksum, by which save_webgl sees an edit: "

# How the files of every release begin and end. Only the newer ones have a stamp after that.
_OURS = {
    MODULE: re.compile(
        r"export const load = \(\(\) => \{\n.*\nconst PLAN = (\{[^\n]*\});\s*", re.S
    ),
    DECLARATIONS: re.compile(r"/// <reference .*\nexport function load\([^\n]*<Model>;\s*", re.S),
}
_WEIGHT_FILE = re.compile(r"weights-[0-9a-f]{16}\.bin")


def stamped(text: str) -> str:
    """End a file with its checksum."""
    return f"{text}{_STAMP}{sha256(text.encode()).hexdigest()[:16]}\n"


def saved_weights(folder: Path) -> set[str]:
    """Name the weight files of the model in `folder`. Refuse a file of the user's in its place."""
    _saved(folder / DECLARATIONS)
    module = _saved(folder / MODULE)
    files = json.loads(module[1])["files"] if module else []
    return {file["name"] for file in files if _WEIGHT_FILE.fullmatch(file.get("name", ""))}


def replace_model(folder: Path, files: Iterable[tuple[str, bytes | bytearray]]) -> None:
    """Write each name's content, and only then give the files their names, in the same order."""
    stale = saved_weights(folder)
    folder.mkdir(parents=True, exist_ok=True)
    drafts: dict[str, Path] = {}
    try:
        for name, content in files:
            draft = drafts.setdefault(name, folder / f".{name}.{token_hex(4)}.partial")
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())  # some file systems report a full disk only here
        for name, draft in drafts.items():
            draft.replace(folder / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    for name in stale - drafts.keys():
        (folder / name).unlink(missing_ok=True)


def _saved(path: Path) -> re.Match[str] | None:
    """Match a file that `save_webgl` wrote. Return None if it is missing, and raise for others."""
    if not path.exists():
        return None
    text = path.read_text(encoding="utf-8", errors="replace")
    body = text.rsplit(_STAMP, 1)[0]
    if text in (body, stamped(body)) and (match := _OURS[path.name].fullmatch(body)):
        return match
    raise FileExistsError(
        f"{path} was not written by save_webgl, or has been edited, and would be lost; "
        "move it, or save to another folder"
    )
