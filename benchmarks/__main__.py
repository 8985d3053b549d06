"""Run the commands in docs/benchmarks.md, and write their output into that page.

python -m benchmarks [COMMAND_SUFFIX ...]
"""

import re
import subprocess
import sys
from pathlib import Path

PAGE_PATH = Path(__file__).parents[1] / "docs/benchmarks.md"
RESULT_BLOCK = re.compile(r"^`python (-m benchmarks\..*)`\n\n(?s:.*?)<!-- end -->", re.MULTILINE)


def main(command_suffixes):
    """Run the commands that end with one of `command_suffixes`, or all commands if it is empty."""
    for command in RESULT_BLOCK.findall(PAGE_PATH.read_text(encoding="utf-8")):
        if command_suffixes and not command.endswith(tuple(command_suffixes)):
            continue
        print(f"python {command}", file=sys.stderr)
        output = subprocess.check_output([sys.executable, *command.split()], encoding="utf-8")
        print(output)
        page = PAGE_PATH.read_text(encoding="utf-8")
        old_block = next(match[0] for match in RESULT_BLOCK.finditer(page) if match[1] == command)
        new_block = f"`python {command}`\n\n{output.strip()}\n<!-- end -->"
        PAGE_PATH.write_text(page.replace(old_block, new_block), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
