"""Decides which calls into Python's library may give another answer at the next call.

In the modules that talk to the operating system, every call counts unless it is listed as harmless.
"""

from types import BuiltinFunctionType
from typing import Any

from glbackend.tracer.kinds import SYSTEM_MODULES, is_users

_HARMLESS = {
    *("sleep", "struct_time"),
    # Dates, as long as neither the clock nor the local time zone is asked.
    *("date", "datetime", "timedelta", "timezone", "combine", "replace", "total_seconds"),
    *("isoformat", "fromisoformat", "toordinal", "fromordinal", "weekday", "isoweekday"),
    *("isocalendar", "timetuple", "strptime", "utcoffset", "dst", "tzname"),
    # Paths as text. An environment variable gets a test of its own in the guard.
    *("join", "split", "splitext", "basename", "dirname", "normpath", "isabs", "fspath", "getenv"),
    *("splitdrive", "splitroot", "normcase", "_get_sep", "_path_splitroot_ex", "_path_normpath"),
    # Output, which like `print` happens only during a trace.
    *("write", "writelines", "flush", "StringIO", "BytesIO"),
    *("exc_info", "exception", "intern", "getsizeof"),
    *("PathLike", "IOBase", "TextIOBase"),  # for `isinstance`
    # Locks and events. The guard tests whether an event is set.
    *("allocate_lock", "lock", "Lock", "RLock", "acquire", "release", "__enter__", "__exit__"),
    *("Event", "is_set", "set", "clear", "wait"),
}
# These take no arguments and rarely change their answers, so the guard calls them again.
STEADY = {"cpu_count", "getpid", "get_ident", "getrecursionlimit"}
# The compiled methods by which a library reads a file that is open, and NumPy's that open one.
_FILE_METHODS = {"read", "read1", "readline", "readlines", "readinto", "fromfile", "tofile"}
# Functions of other modules that may use an open file, the command line or the interpreter's state
# with no call that `touches_files` would see.
_READERS = _FILE_METHODS | {
    *("open", "input", "read_file", "load", "loadtxt", "genfromtxt", "dump", "dumps"),
    *("save", "savez", "savez_compressed", "savetxt", "home", "expanduser"),
    *("parse_args", "parse_known_args", "get_printoptions", "__subclasses__"),
}
# These use files only for their output, for source code or for entropy.
_OWN_FILES = {"logging", "warnings", "traceback", "linecache", "inspect", "random", "glbackend"}
_LOADERS = ("glbackend.numpy", "glbackend.onnx")  # the exceptions


def is_system_class(value: Any) -> bool:
    is_class = issubclass(type(value), type)
    return is_class and str(value.__module__).lstrip("_") in SYSTEM_MODULES and not is_users(value)


def reads_system(module: str | None, name: str) -> bool:
    """Tell whether a library's function or class may depend on more than its arguments."""
    if module == "datetime" and name == "time":  # a time of day, and not the clock
        return False
    is_system = str(module).lstrip("_") in SYSTEM_MODULES
    return name not in _HARMLESS if is_system else name in _READERS


def builtin_reads_system(function: Any) -> bool:
    """Apply `reads_system` to a function or a bound method that is written in C."""
    module, name = function.__module__, function.__name__
    if module is None and isinstance(function, BuiltinFunctionType):
        owner = function.__self__
        bases = (owner if isinstance(owner, type) else type(owner)).__mro__
        module = next((x.__module__ for x in bases if name in vars(x)), None)
    return reads_system(module, name)


def may_use_users_files(module: Any) -> bool:
    """Tell whether a file that this library's module touches may be one of the user's."""
    return str(module).partition(".")[0] not in _OWN_FILES or module.startswith(_LOADERS)


def touches_files(function: Any) -> bool:
    """Tell whether a compiled function is one through which libraries reach the file system."""
    if function.__module__ in ("io", "_io", "posix", "nt"):
        return function.__name__ not in _HARMLESS
    return function.__name__ in _FILE_METHODS
