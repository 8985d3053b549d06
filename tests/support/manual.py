"""Extracts the examples from the manual's Markdown pages, and runs them."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

REPOSITORY_ROOT = Path(__file__).parents[2]
DEFAULT_PROVIDER_URL = "http://127.0.0.1:11434/v1"
DEFAULT_SERVER_URL = "http://127.0.0.1:8000"
_CODE_BLOCK = re.compile(
    r'^```(\w*)(?: title="([^\n]*?)")?\n(.*?)^```|((?:^ {4}leitai [^\n]*\n)+)',
    re.MULTILINE | re.DOTALL,
)


class CodeBlock(NamedTuple):
    language: str
    file_name: str
    """The block's title, or an empty string."""
    code: str


def read_page(relative_path):
    return (REPOSITORY_ROOT / relative_path).read_text(encoding="utf-8")


def replace_placeholder(text, placeholder, value):
    """Replace `placeholder` in `text` with `value`, and assert that it occurs.

    The assertion keeps an example with a changed URL from connecting to that URL.
    """
    assert placeholder in text, f"The example does not contain {placeholder!r}."
    return text.replace(placeholder, value)


def parse_code_blocks(markdown):
    """Return the fenced code blocks, and the indented `leitai` commands as `sh` blocks."""
    return [
        CodeBlock("sh", "", indented_code) if indented_code else CodeBlock(language, title, code)
        for language, title, code, indented_code in _CODE_BLOCK.findall(markdown)
    ]


def split_shell_commands(code):
    return [line.strip() for line in code.replace("\\\n", "").splitlines()]


def run_shell_command(command, directory, variables=None):
    """Run `command` in `directory` with this environment's `leitai` and additional `variables`.

    Assert the exit status that a `# exits with N` comment gives, or else status 0.
    """
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        command,
        shell=True,
        cwd=directory,
        env=os.environ | {"PATH": search_path} | (variables or {}),
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    status_comment = re.search(r"# exits with (\d)", command)
    expected_status = int(status_comment[1]) if status_comment else 0
    assert result.returncode == expected_status, (command, result.stderr)
    return result


def run_shell_examples(markdown, directory):
    """Write the titled blocks to files and run the commands, in order. Return each one's stdout.

    A repeated title appends to its file. `leitai serve` is skipped, because it does not exit.
    """
    outputs = []
    for block in parse_code_blocks(markdown):
        if block.file_name:
            with (directory / block.file_name).open("a", encoding="utf-8") as file:
                file.write(block.code)
        elif block.language == "sh":
            outputs += [
                run_shell_command(command, directory).stdout
                for command in split_shell_commands(block.code)
                if command != "leitai serve"
            ]
    return outputs


def run_python_examples(markdown, namespace):
    """Execute the Python blocks in `namespace`, and return their top-level expressions' values."""
    values = []
    for block in parse_code_blocks(markdown):
        if block.language != "python":
            continue
        for statement in ast.parse(block.code).body:
            if isinstance(statement, ast.Expr):
                expression = compile(ast.Expression(statement.value), "<example>", "eval")
                values.append(eval(expression, namespace))
            else:
                exec(compile(ast.Module([statement]), "<example>", "exec"), namespace)
    return values
