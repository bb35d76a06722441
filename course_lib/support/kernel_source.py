"""Reads a kernel's source and the values of the outside names that it uses."""

import ast
import builtins
import dis
import functools
import inspect
import linecache
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary


class NoSourceError(ValueError):
    """The function exists, but Python kept no text for it."""


@dataclass(frozen=True, eq=False)
class Source:
    """A function's syntax tree and text. Line numbers count from the top of its file or cell."""

    function: FunctionType
    tree: ast.FunctionDef
    lines: dict[int, str]

    def lookup(self, name: str) -> Any:
        """The closure variable, global or built-in of that name. Raises KeyError."""
        return lookup(self.function, name)

    def is_local(self, name: str) -> bool:
        code = self.function.__code__
        return name in code.co_varnames or name in code.co_cellvars


def python_function(jitted: object) -> FunctionType | None:
    """The function inside a `cuda.jit` or `njit` wrapper, under either backend."""
    function = getattr(jitted, "py_func", None)
    return function if isinstance(function, FunctionType) else None


def is_numbas(function: FunctionType) -> bool:
    """Whether a function is part of Numba, as its random number generators are."""
    return str(function.__module__).partition(".")[0] in ("numba", "numba_cuda")


def is_library(function: FunctionType) -> bool:
    """Whether it is Numba's, or the tracer's version of one of Numba's. A user never wrote it."""
    return is_numbas(function) or str(function.__module__).startswith("course_lib.tracing.")


def lookup(function: FunctionType, name: str) -> Any:
    for free, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if free == name:
            try:
                return cell.cell_contents
            except ValueError:
                raise KeyError(name) from None
    if name in function.__globals__:
        return function.__globals__[name]
    return vars(builtins)[name]


@functools.lru_cache(512)
def global_names(code: CodeType) -> tuple[str, ...]:
    """The globals that some code reads, in its inner functions too."""
    names = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    inner = (global_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return tuple(dict.fromkeys([*names, *(name for each in inner for name in each)]))


def read(function: FunctionType) -> Source:
    code = function.__code__
    parsed_code, found = _parsed.get(function, (None, None))
    if parsed_code is not code or found is None:
        try:
            found = _read_lambda(code) if code.co_name == "<lambda>" else _read_def(code)
        except (OSError, SyntaxError):
            found = None
        _parsed[function] = code, found
    if found is None:
        raise NoSourceError(
            f"Python has no source text for {function.__name__}. Define it with `def` in a file "
            "or a notebook cell, and import it again if the file has changed."
        )
    return Source(function, *found)


_Text = tuple[ast.FunctionDef, dict[int, str]]
_parsed: WeakKeyDictionary[FunctionType, tuple[CodeType, _Text | None]] = WeakKeyDictionary()


def _source_lines(code: CodeType) -> tuple[list[str], int]:
    """For a cell, `inspect` would first search every loaded module for one that owns it."""
    file, first = code.co_filename, code.co_firstlineno
    if file.startswith("<") and (lines := linecache.getlines(file)[first - 1 :]):
        return list(inspect.getblock(lines)), first
    return inspect.getsourcelines(code)


def _read_def(code: CodeType) -> _Text | None:
    text, first = _source_lines(code)
    indent = len(text[0]) - len(text[0].lstrip())
    # Nesting it under an `if` parses any indentation, where dedenting would not.
    node: Any = ast.parse(("if 1:\n" if indent else "") + "".join(text)).body[0]
    node = node.body[0] if indent else node
    if not isinstance(node, ast.FunctionDef) or node.name != code.co_name:
        return None
    ast.increment_lineno(node, first - (2 if indent else 1))
    lines = {
        number: (line[indent:] if line[:indent].isspace() else line).rstrip()
        for number, line in enumerate(text, first)
    }
    return node, lines


def _read_lambda(code: CodeType) -> _Text | None:
    """A line may hold several lambdas, so this takes the one that starts last before the code."""
    text = inspect.findsource(code)[0]
    start = max((line or 0, column or 0) for line, _, column, _ in code.co_positions())
    found = [
        node
        for node in ast.walk(ast.parse("".join(text)))
        if isinstance(node, ast.Lambda)
        and node.lineno == code.co_firstlineno
        and (node.lineno, node.col_offset) <= start
    ]
    if not found:
        return None
    node = max(found, key=lambda each: each.col_offset)
    numbers = range(node.lineno, (node.end_lineno or node.lineno) + 1)
    return as_definition(node), {number: text[number - 1].strip() for number in numbers}


def as_definition(node: ast.Lambda) -> ast.FunctionDef:
    tree = ast.parse("def anonymous(): pass").body[0]
    assert isinstance(tree, ast.FunctionDef)
    tree.args, tree.body = node.args, [ast.copy_location(ast.Return(node.body), node)]
    return ast.copy_location(tree, node)
