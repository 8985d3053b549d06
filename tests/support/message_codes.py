"""Static extraction of the errors and notes that Leitai's source constructs."""

import ast
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import Formatter

REPOSITORY_ROOT = Path(__file__).parents[2]
ROOT_CLASS_NAMES = frozenset({"LeitaiError", "Note"})
# Constructor keywords that are not parameters of the message.
RESERVED_KEYWORDS = frozenset({"code", "retry_after"})


@dataclass(frozen=True)
class MessageCall:
    """One call that constructs an error or a note from text written in the source.

    `template` and `code` are None unless they are string literals. `parameters` holds the keyword
    names, with `**` for an unpacked mapping.
    """

    location: str
    class_name: str
    template: str | None
    code: str | None
    parameters: frozenset[str]

    @property
    def placeholders(self):
        fields = Formatter().parse(self.template)
        return {name for _, name, _, _ in fields if name is not None}


@cache
def find_source_messages():
    """Return every `MessageCall` in the `leitai` package."""
    paths = sorted((REPOSITORY_ROOT / "src/leitai").rglob("*.py"))
    return find_messages({path.relative_to(REPOSITORY_ROOT): path.read_bytes() for path in paths})


def find_messages(source_by_path):
    """Return each `MessageCall` in `source_by_path`, a mapping of paths to Python source.

    A call that only forwards text, such as `InputError(str(error))`, is omitted.
    """
    nodes = [
        (path, node)
        for path, source in source_by_path.items()
        for node in ast.walk(ast.parse(source))
    ]
    class_definitions = [node for _, node in nodes if isinstance(node, ast.ClassDef)]
    class_names = _find_message_class_names(class_definitions)
    # A subclass may fix its message in its constructor, with `super().__init__(...)`.
    class_name_by_super_call = {
        node: definition.name
        for definition in class_definitions
        if definition.name in class_names
        for node in ast.walk(definition)
        if isinstance(node, ast.Call) and _get_name(node.func) == "__init__"
    }
    messages = []
    for path, node in nodes:
        if not (isinstance(node, ast.Call) and node.args and _contains_text(node.args[0])):
            continue
        class_name = class_name_by_super_call.get(node) or _get_name(node.func)
        if class_name in class_names:
            keywords = {keyword.arg or "**": keyword.value for keyword in node.keywords}
            messages.append(
                MessageCall(
                    location=f"{path}:{node.lineno}",
                    class_name=class_name,
                    template=_get_string_literal(node.args[0]),
                    code=_get_string_literal(keywords.get("code")),
                    parameters=frozenset(keywords) - RESERVED_KEYWORDS,
                )
            )
    return messages


def group_by_code(messages):
    """Return lists of `messages` by code, omitting those without a literal code."""
    messages_by_code = defaultdict(list)
    for message in messages:
        if message.code:
            messages_by_code[message.code].append(message)
    return dict(messages_by_code)


def _find_message_class_names(class_definitions):
    """Return `ROOT_CLASS_NAMES` and the names of their direct and indirect subclasses."""
    class_names = set(ROOT_CLASS_NAMES)
    while subclass_names := {
        definition.name
        for definition in class_definitions
        if definition.name not in class_names
        and not class_names.isdisjoint(map(_get_name, definition.bases))
    }:
        class_names |= subclass_names
    return class_names


def _contains_text(expression):
    """Return whether `expression` is a string literal, an f-string, or is assembled from one."""
    match expression:
        case ast.Constant(value=str()) | ast.JoinedStr():
            return True
        case ast.BinOp(left=first, right=second) | ast.IfExp(body=first, orelse=second):
            return _contains_text(first) or _contains_text(second)
        case ast.BoolOp(values=operands):
            return any(map(_contains_text, operands))
        case ast.Call(func=ast.Attribute(value=receiver, attr="format")):
            return _contains_text(receiver)
    return False


def _get_name(expression):
    return getattr(expression, "id", None) or getattr(expression, "attr", None)


def _get_string_literal(expression):
    match expression:
        case ast.Constant(value=str(text)):
            return text
    return None
