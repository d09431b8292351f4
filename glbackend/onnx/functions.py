"""Inlines a model's own functions, with what ONNX's inliner leaves out."""

from collections.abc import Iterable, Iterator

from onnx import FunctionProto, ModelProto, NodeProto, OperatorSetIdProto, defs, inliner


def opsets_of(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {domain_of(entry.domain): entry.version for entry in imports}


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def inlined(source: ModelProto) -> ModelProto:
    """Inline one level of calls at a time, filling in the defaults that ONNX's inliner drops."""
    functions = {(x.domain, x.name, x.overload): x for x in source.functions}
    model = ModelProto()
    model.CopyFrom(source)
    for _ in range(len(functions) + 1):
        del model.functions[:]
        calls = [node for node in all_nodes(model.graph.node) if _callee(node) in functions]
        if not calls:
            return model
        for node in calls:
            given = {x.name for x in node.attribute}
            defaults = functions[_callee(node)].attribute_proto
            node.attribute.extend(x for x in defaults if x.name not in given)
        model.functions.extend(functions[key] for key in dict.fromkeys(map(_callee, calls)))
        for function in model.functions:
            _share_opsets(function, model)
            # Under another name, a call that is also made from inside a function stays for later.
            function.name += "()"
        for node in calls:
            node.op_type += "()"
        model = inliner.inline_local_functions(model)
    raise RuntimeError("one of them calls itself")


def _callee(node: NodeProto) -> tuple[str, str, str]:
    return node.domain, node.op_type, node.overload


def all_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """Yield the nodes, and those of their subgraphs."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g.node)


def _share_opsets(function: FunctionProto, model: ModelProto) -> None:
    """Give a function the model's opsets. Raise if that would change the version of an op."""
    own = opsets_of(function.opset_import)
    opsets = own | opsets_of(model.opset_import)
    for node in all_nodes(function.node):
        domain = domain_of(node.domain)
        if domain in own and _since(node, own[domain]) != _since(node, opsets[domain]):
            raise RuntimeError(
                f"{function.name} has the {node.op_type} of opset {own[domain]}, which is not "
                f"that of the model's opset, {opsets[domain]}"
            )
    for imports in (function.opset_import, model.opset_import):
        del imports[:]
        imports.extend(OperatorSetIdProto(domain=x, version=n) for x, n in opsets.items())


def _since(node: NodeProto, opset: int) -> int | None:
    key = node.op_type, opset, domain_of(node.domain)
    return defs.get_schema(*key).since_version if defs.has(*key) else None
