"""Extraction of fenced blocks and Python programs from an answer. The code is never run here."""

import ast
import re
import textwrap
import warnings
from itertools import islice
from typing import Final

_MAX_CODE_CHARACTERS: Final = 100_000
"""The length of the prefix of an answer that is searched for code."""
_MAX_TRUNCATION_POINTS: Final = 60
_MAX_CODE_BLOCKS: Final = 50

_FENCE = re.compile(r"([ \t]*)(`{3,}|~{3,})[ \t]*([\w+#-]*)[^`]*")
_PYTHON_LANGUAGE_TAGS = ("", "py", "py3", "python", "python3")
_CODE_START = re.compile(r"^(?:(?:async )?def \w|class \w|import \w|from [\w.]+ import |@\w)", re.M)


def extract_fenced_blocks(text: str) -> list[tuple[str, str]]:
    """Return the language and the content of each fenced block. The last may be unclosed."""
    # Not markdown-it-py: it is ten times slower, and CommonMark misses fences that models write,
    # such as one indented by four spaces, one after an <answer> tag, or one that ends a code line.
    blocks: list[tuple[str, list[str]]] = []
    indent = fence = ""
    for line in text.replace("\r\n", "\n").split("\n"):
        match = _FENCE.fullmatch(line)
        if not fence and match:
            indent, fence = match[1], match[2]
            blocks.append((match[3].lower(), []))
        elif match and match[2].startswith(fence) and len(match[1]) < len(indent) + 4:
            fence = ""
        elif fence:
            blocks[-1][1].append(line.removeprefix(indent))
    if fence and blocks[-1][1]:
        blocks[-1][1][-1] = blocks[-1][1][-1].removesuffix(fence)
    return [(language, "\n".join(lines)) for language, lines in blocks]


def extract_program(answer: str, stub: str = "") -> list[str]:
    """Return the top-level statements of `stub` and `answer`, or [] if `answer` has no code.

    The answer may continue the stub or replace it.
    """
    answer = answer[:_MAX_CODE_CHARACTERS].replace("\r\n", "\n")
    stub = stub.rstrip() + "\n" if stub.strip() else ""
    snippets = [
        code
        for language, code in extract_fenced_blocks(answer)
        if language in _PYTHON_LANGUAGE_TAGS
    ]
    # A fence may be inside a string in unfenced code, or close a block that the prompt opened.
    if not snippets or parse_python(stub + answer):
        snippets = [answer]
    elif re.match(r"\n*[ \t]+[^\s`]", answer):
        snippets.insert(0, answer.partition("```")[0])
    # A stub that ends in a bare signature needs a body before anything else can follow it.
    stub_statements = _split_statements(stub) or _split_statements(stub + "    pass")
    # A restated stub must not replace a solution that came before it.
    body = [
        statement
        for snippet in snippets[:_MAX_CODE_BLOCKS]
        for statement in _extract_statements(snippet, stub)
        if statement not in stub_statements
    ]
    if not body:
        return []
    statements = stub_statements + body
    future_imports = [
        statement + "\n"
        for statement in dict.fromkeys(statements)
        if statement.startswith("from __future__ ")
    ]
    return ["".join(future_imports[:3]) + statement for statement in statements]


def parse_python(source: str) -> ast.Module | None:
    """Return the syntax tree of `source`, or None if it is not valid Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def _extract_statements(snippet: str, stub: str) -> list[str]:
    """Parse `snippet` as the continuation of `stub`, as a module, or as code within prose."""
    snippet = snippet.strip("\n")
    dedented_snippet = textwrap.dedent(snippet)
    signature = re.findall(r"^(?:async )?def \w+\(", stub, re.M)[-1:]
    continues_stub = bool(stub) and not (
        signature and re.search(rf"^{re.escape(signature[0])}", dedented_snippet, re.M)
    )
    is_indented = snippet.lstrip("\n").startswith((" ", "\t"))
    candidate_sources = [stub + snippet] if stub and is_indented and continues_stub else []
    candidate_sources.append(dedented_snippet)
    if continues_stub:
        # The body may be indented differently from the stub, not at all, or not on its first line.
        body = dedented_snippet.expandtabs(4)
        candidate_sources += [
            stub + textwrap.indent(body, "    "),
            stub + "    " + snippet.lstrip(),
        ]
    for source in candidate_sources:
        if statements := _split_statements(source):
            return statements
    prose_candidates = [stub + snippet] if stub and is_indented else []
    prose_candidates += [
        snippet[match.start() :] for match in islice(_CODE_START.finditer(snippet), 1)
    ]
    for source in prose_candidates:
        # Code may be followed by prose, or by a truncated statement.
        truncation_points = [
            match.start() for match in re.finditer(r"^[^\s#)\]}]|\Z", source, re.M)
        ]
        for end in reversed(truncation_points[:_MAX_TRUNCATION_POINTS]):
            if statements := _split_statements(source[:end]):
                return statements
    return []


def _split_statements(source: str) -> list[str]:
    """Return the top-level statements of `source`, or [] if it is not a valid module."""
    body = module.body if (module := parse_python(source)) else []
    pending_nodes: list[ast.AST] = list(body)
    while pending_nodes:
        node = pending_nodes.pop()
        if isinstance(node, ast.Return | ast.Yield):
            return []
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            pending_nodes += ast.iter_child_nodes(node)
    try:
        return [ast.unparse(statement) for statement in body]
    except RecursionError, ValueError:
        return []
