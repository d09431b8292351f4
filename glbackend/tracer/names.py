"""Reads from a function's bytecode which names it uses, and what it does with each value."""

import dis
import re
from collections import defaultdict
from functools import lru_cache
from importlib.util import resolve_name
from types import CodeType
from typing import Any, TypeAlias

# One step to a value: "global", "cell", "local", "attribute" or "key", and the name or key.
Access: TypeAlias = tuple[str, Any]
ANY: Access = ("any", None)  # the value is passed on, so anything may be done with it

_LOADS = {
    **dict.fromkeys(("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"), "global"),
    **dict.fromkeys(("LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"), "cell"),
    **dict.fromkeys(("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"), "attribute"),
}
_STORES = {
    f"{verb}_{noun}": kind
    for verb in ("STORE", "DELETE")
    for noun, kind in (("GLOBAL", "global"), ("DEREF", "cell"), ("ATTR", "attribute"))
}
_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")
_OF_SYS = ("LOAD_ATTR", "LOAD_GLOBAL", "sys")
_FORMAT_FIELD = re.compile(r"\{\w*\.([\w.]+)")  # as in "{0.name}".format(x)
_PADDING = ("EXTENDED_ARG", "NOP", "PUSH_NULL", "PRECALL", "NOT_TAKEN")
# With these, code gets at attributes whose names are not in its text.
_READ_ANY = {
    *("attrgetter", "methodcaller", "getmembers", "dir"),
    *("__getattribute__", "__reduce_ex__", "__getstate__"),
}
_WRITE_ANY = {"setattr", "delattr", "__setattr__", "__delattr__"}
_USE_ANY = {"vars", "__dict__"}
# With these instructions and names, compiled code compares an object or makes text of it.
_SURVEYS = {"COMPARE_OP", "CONTAINS_OP", "FORMAT_VALUE", "FORMAT_SIMPLE", "repr", "str", "format"}


class Names:
    """The names that some pieces of code use. It may hold too many, but never too few."""

    def __init__(self) -> None:
        self.after: defaultdict[Access, set[Access]] = defaultdict(
            set
        )  # for each value that is loaded
        self.stored: set[Access] = set()
        self.typed: set[Access] = set()  # the values that are given to `type`
        self.passed: set[Access] = set()  # the values that are loaded, but not to be called there
        self.called: set[Access] = set()  # those that are
        self.imports: set[str] = set()
        # The names that are looked up in `sys.modules`, or only tested with `in`. None stands for
        # the module's own `__name__`.
        self.modules_found: set[str | None] = set()
        self.modules_tested: set[str] = set()
        self.attributes: set[str] = set()  # that are loaded or stored
        self.reads_any = self.writes_any = self.surveys = self.reads_any_module = False

    def add(self, other: "Names") -> None:
        for step, following in other.after.items():
            self.after[step] |= following
        self.stored |= other.stored
        self.attributes |= {x for kind, x in (*other.after, *other.stored) if kind == "attribute"}
        self.typed |= other.typed
        self.passed |= other.passed
        self.called |= other.called
        self.imports |= other.imports
        self.reads_any |= other.reads_any
        self.writes_any |= other.writes_any
        self.surveys |= other.surveys
        self.reads_any_module |= other.reads_any_module

    def uses(self, name: str) -> bool:
        """Tell whether the code loads a global or a builtin of this name."""
        return ("global", name) in self.after

    def following(self, steps: set[Access]) -> set[Access]:
        """Collect what is done next with a value that the code gets by any of `steps`."""
        return {ANY} if ANY in steps else set().union(*(self.after.get(x, ()) for x in steps))


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """Scan one code object. The functions inside it are scanned separately, if they run."""
    names = Names()
    ops = [x for x in dis.get_instructions(code) if x.opname not in _PADDING]
    cells = {*code.co_cellvars, *code.co_freevars}
    names.surveys = not _SURVEYS.isdisjoint([*code.co_names, *(op.opname for op in ops)])
    # In the source, a call starts where the expression that it calls does.
    calls = {_start_of(op) for op in ops if op.opname.startswith("CALL")} - {None}
    for at, op in enumerate(ops):
        if type(op.argval) is str and op.argval == "modules":
            names.reads_any_module |= not _note_module_lookup(names, ops, at)
        if op.opname in _STORES:
            names.stored.add((_STORES[op.opname], op.argval))
        elif op.opname in _LOADS:
            names.after[_LOADS[op.opname], op.argval].add(_next_step(ops, at + 1))
            _note_special(names, ops, at)
            uses = names.called if _start_of(op) in calls else names.passed
            uses.add((_LOADS[op.opname], op.argval))
        elif _loads_local(op):  # one instruction may name two
            *others, last = op.argval if isinstance(op.argval, tuple) else (op.argval,)
            for name in set(others) - cells if op.opname.startswith("LOAD") else ():
                names.after["local", name].add(ANY)
            if last not in cells:  # else it is only being put in a closure
                names.after["local", last].add(_next_step(ops, at + 1))
        elif (key := _key_at(ops, at)) is not None:
            if not _is_subscript(ops[at + 1]):
                names.stored.add(key)
            if ops[at + 1].opname != "STORE_SUBSCR":
                names.after[key].add(_next_step(ops, at + 2))
        elif op.opname == "LOAD_CONST" and type(op.argval) is str:
            for fields in _FORMAT_FIELD.findall(op.argval):
                for name in fields.split("."):
                    names.after["attribute", name].add(ANY)
        elif op.opname == "IMPORT_NAME":
            names.imports.add("." * ops[at - 2].argval + op.argval)
        elif op.opname == "MATCH_CLASS":
            names.reads_any = True
    return names


def imported(names: Names, scope: dict[str, Any]) -> set[str]:
    """Name the modules that some code's import statements lead to."""
    package = scope.get("__package__")
    found = {resolve_name(x, package) for x in names.imports if package or x[0] != "."}
    return found | {name.partition(".")[0] for name in found}


def _start_of(op: dis.Instruction) -> tuple[int | None, int] | None:
    at = op.positions
    return None if at is None or at.col_offset is None else (at.lineno, at.col_offset)


def _loads_local(op: dis.Instruction) -> bool:
    return "LOAD_FAST" in op.opname


def _is_load(op: dis.Instruction) -> bool:
    return op.opname in _LOADS or _loads_local(op)


def _is_subscript(op: dis.Instruction) -> bool:
    return op.opname == "BINARY_SUBSCR" or (op.opname == "BINARY_OP" and op.argrepr == "[]")


def _key_at(ops: list[dis.Instruction], at: int) -> Access | None:
    """Recognize `[key]` with a literal key, which is read, assigned to, or updated as by `+=`."""
    if not _is_text(ops[at]):
        return None
    is_update = [(x.opname, x.arg) for x in ops[at + 1 : at + 3]] == [("COPY", 2)] * 2
    is_key = is_update or _is_subscript(ops[at + 1]) or ops[at + 1].opname == "STORE_SUBSCR"
    return ("key", ops[at].argval) if is_key else None


def _next_step(ops: list[dis.Instruction], at: int) -> Access:
    """Describe what the instruction at `at` does with the value that was loaded just before."""
    if ops[at].opname in ("LOAD_ATTR", "LOAD_METHOD"):
        return "attribute", ops[at].argval
    return _key_at(ops, at) or ANY


def _note_module_lookup(names: Names, ops: list[dis.Instruction], at: int) -> bool:
    """Recognize `in`, `[]` or `get` on `sys.modules` with a fixed name, and note that name."""
    if (ops[at].opname, ops[at - 1].opname, ops[at - 1].argval) != _OF_SYS:
        return False
    before, after = ops[at - 2], ops[at + 1 : at + 4]
    if after[0].opname == "CONTAINS_OP":
        # At the end of `a if c else "b"`, the constant is only one of the names.
        is_fixed = _is_text(before) and not ops[at - 1].is_jump_target
        names.modules_tested |= {before.argval} if is_fixed else set()
        return is_fixed
    is_get = _next_step(ops, at + 1) == ("attribute", "get") and after[2].opname == "CALL"
    key = after[is_get]
    is_own = (key.opname, key.argval) == ("LOAD_GLOBAL", "__name__")
    if not (is_own or _is_text(key)) or not (is_get or _is_subscript(after[1])):
        return False
    names.modules_found.add(None if is_own else key.argval)
    return True


def _is_text(op: dis.Instruction) -> bool:
    return op.opname in _CONSTANTS and type(op.argval) is str


def _note_special(names: Names, ops: list[dis.Instruction], at: int) -> None:
    """Note a use of `getattr`, `vars` and their like, or of `type`, which sees a stand-in."""
    name = ops[at].argval
    names.reads_any |= name in _READ_ANY or name in _USE_ANY
    names.writes_any |= name in _WRITE_ANY or name in _USE_ANY
    is_global = ops[at].opname in ("LOAD_GLOBAL", "LOAD_NAME")
    if not (is_global and name in ("getattr", "hasattr", "type")):
        return
    end = at + 1  # of the first argument, if that is a name with some attributes
    while _is_load(ops[end]) and (end == at + 1 or _LOADS.get(ops[end].opname) == "attribute"):
        end += 1
    if name == "type":
        last = ops[end - 1]
        names.typed.add(_key_at(ops, end) or (_LOADS.get(last.opname, "local"), last.argval))
        return
    rest = [x.opname for x in ops[end + 1 : end + 3]]
    has_default = rest[1:] == ["CALL"] and (rest[0] in _CONSTANTS or _is_load(ops[end + 1]))
    if _is_text(ops[end]) and (rest[:1] == ["CALL"] or has_default):
        names.after["attribute", ops[end].argval].add(ANY)
    else:
        names.reads_any = True
