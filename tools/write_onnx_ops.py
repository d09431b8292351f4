"""Writes docs/reference/onnx-ops.md from the ops' schemas: python -m tools.write_onnx_ops"""

from collections import defaultdict

from onnx import defs

from glbackend.onnx import operators
from glbackend.onnx.operators import FROM_BODY, NEWEST_OPSET, OLDEST_OPSET
from tools.pages import REFERENCE, heading, quoted, table

PAGE = REFERENCE / "onnx-ops.md"
INTRODUCTION = """\
What [`glbackend.onnx`](../guides/onnx.md) runs. "Body" marks an op that runs as its schema's
function body.
An op has every attribute of the opsets shown, but for those in the last column.
"""
RUNTIME_INTRODUCTION = """
## ONNX Runtime's ops

Its optimizers and quantizers write these. They run in any opset, with the attributes shown.
"""


def schemas() -> dict[str, list[defs.OpSchema]]:
    """Collect each op's definitions in the supported opsets."""
    found = defaultdict(list)
    for schema in defs.get_all_schemas_with_history():
        found[f"{schema.domain}.{schema.name}".lstrip(".")].append(schema)
    for name, versions in found.items():
        versions.sort(key=lambda schema: schema.since_version)
        old = [x for x in versions if not x.domain and x.since_version <= OLDEST_OPSET]
        found[name] = versions[max(len(old) - 1, 0) :]
    return dict(sorted(found.items(), key=lambda item: ("." in item[0], item[0].lower())))


def row(name: str, versions: list[defs.OpSchema]) -> list[str]:
    first, refused = versions[0], {}
    opsets = f"{max(first.since_version, OLDEST_OPSET)} to {NEWEST_OPSET}"
    if first.domain:
        opsets = f"from {first.since_version}"
    for schema in versions if name not in FROM_BODY else ():
        operator = operators.find(name, schema.since_version)
        taken = {*operator.annotations, *(["seed"] if "generator" in operator.filled_in else [])}
        refused |= {f"`{key}`": None for key in sorted(schema.attributes) if key not in taken}
        refused |= dict.fromkeys(operator.refuses)
    runs_as = ""
    if name in FROM_BODY:
        runs_as = "a kernel, or else body" if FROM_BODY[name].shortcut else "body"
    return [name, opsets, runs_as, ", ".join(refused)]


def runtime_rows() -> list[list[str]]:
    rows = []
    for name, versions in sorted(operators.OPERATORS.items(), key=lambda item: item[0].lower()):
        for x in versions:
            if x.most_outputs is not None:
                taken = [p.name for p in x.parameters if p.kind is p.KEYWORD_ONLY]
                rows.append([name, quoted(sorted({*taken} - x.filled_in)), ", ".join(x.refuses)])
    return rows


def page() -> str:
    known = schemas()
    runs = [name for name in known if name in FROM_BODY or name in operators.OPERATORS]
    return "\n".join(
        [
            heading("ONNX's ops", "write_onnx_ops"),
            INTRODUCTION,
            table(["op", "opsets", "runs as", "refused"], [row(x, known[x]) for x in runs]),
            RUNTIME_INTRODUCTION,
            table(["op", "attributes", "refused"], runtime_rows()),
            "\n## Not supported\n",
            f"{', '.join(name for name in known if name not in runs)}.\n",
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
