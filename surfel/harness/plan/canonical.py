"""Source code without what cannot change a number: comments, layout, documentation and messages."""

import ast
import re
from typing import Any

_MESSAGE_CALLS = re.compile(r"print|warnings\.warn|(logging|_?log(ger)?)\.\w+")
_PROSE = re.compile(r"(?!.*->).*[A-Za-z]{2,} [A-Za-z]{2,}", re.DOTALL)
_C_TOKEN = re.compile(r"""//.*|/\*[\s\S]*?\*/|(#\s*include.*?[">](?!\w)|\w+|\+\+|--|[^\s"])|"(?:\\.|[^"\\])*\"""")


def python_tree(tree: ast.AST, is_ours: bool) -> Any:
    """The tree as lists, which are the same in every version of Python.

    In our own source any sentence is a message. In a user's it could be a prompt, so only those raised or logged are.
    """

    def visit(node: Any, in_message: bool) -> Any:
        if isinstance(node, list):
            return [visit(each, in_message) for each in node if not _is_docstring(each)]
        if not isinstance(node, ast.AST):
            return repr(node)
        texts = node.values if isinstance(node, ast.JoinedStr) else [node]
        words = [each.value for each in texts if isinstance(each, ast.Constant) and isinstance(each.value, str)]
        if words and (in_message or (is_ours and _PROSE.match("".join(words)))):
            return "message"
        if isinstance(node, ast.JoinedStr):  # Python 3.12 cuts its text into other pieces, some of them empty
            pieces = (each.value if isinstance(each, ast.Constant) else visit(each, False) for each in texts)
            return ["".join(map(str, pieces))]
        in_message |= isinstance(node, ast.Raise) or (
            isinstance(node, ast.Call) and bool(_MESSAGE_CALLS.fullmatch(ast.unparse(node.func)))
        )
        fields = {
            name: visit(value, in_message or name == "msg")
            for name, value in ast.iter_fields(node)
            if value not in (None, [])
        }
        return [type(node).__name__, {name: value for name, value in fields.items() if value != []}]

    return visit(tree, False)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def c_tokens(source: bytes) -> list[str]:
    """Of C++ or CUDA."""
    return [token for token in _C_TOKEN.findall(source.decode(errors="replace")) if token]
