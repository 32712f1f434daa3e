"""Source code without what cannot change a number: comments, layout, documentation and messages."""

import ast
import re
from typing import Any, TypeGuard

_LOG_CALLS = re.compile(r"print|warnings\.warn|(logging|_?log(ger)?)\.(debug|info|warning|error|exception|critical)")
_C_TOKEN = re.compile(r"""//.*|/\*[\s\S]*?\*/|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\w+|\+\+|--|\S)""")


def python_tree(node: Any, in_error: bool = False) -> Any:
    """The tree as lists, which are the same in every version of Python.

    A text is a message only where it is raised, or is itself printed or logged. Anywhere else it could be a prompt.
    """
    if isinstance(node, list):
        return [python_tree(each, in_error) for each in node if not _is_docstring(each)]
    if not isinstance(node, ast.AST):
        return repr(node)
    if in_error and (_is_text(node) or isinstance(node, ast.JoinedStr)):
        return "message"
    if isinstance(node, ast.JoinedStr):  # Python 3.12 cuts its text into other pieces, some of them empty
        return ["".join(each.value if _is_text(each) else str(python_tree(each)) for each in node.values)]
    fields = {name: value for name, value in ast.iter_fields(node) if value not in (None, [])}
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call) and _is_log(call):
        # What a message computes stays, since that may draw a random number or change a state.
        pieces = (piece for each in call.args for piece in (each.values if isinstance(each, ast.JoinedStr) else [each]))
        fields = {"logged": [*(piece for piece in pieces if not _is_text(piece)), *call.keywords]}
    in_error |= isinstance(node, ast.Raise)
    trees = {name: python_tree(value, in_error or name == "msg") for name, value in fields.items()}
    return [type(node).__name__, {name: tree for name, tree in trees.items() if tree != []}]


def _is_log(call: ast.Call) -> bool:
    return bool(_LOG_CALLS.fullmatch(ast.unparse(call.func))) and all(each.arg != "file" for each in call.keywords)


def _is_text(node: Any) -> TypeGuard[Any]:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def c_tokens(source: bytes) -> str:
    """Of C++ or CUDA, without what is thrown. Other texts name attributes, pragmas and machine instructions."""
    tokens = "\n".join(filter(None, _C_TOKEN.findall(source.decode(errors="replace"))))
    return re.sub(r"(?ms)^throw$.*?^;$", "throw", tokens)
