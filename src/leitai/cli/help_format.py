"""The layout of `--help`, where Typer's default shows Python types and truncates summaries."""

import re
from typing import Any, override

from typer.core import TyperCommand


class PlainHelpCommand(TyperCommand):
    """A command whose help shows arguments by their metavar alone, as in `[FILE]...`."""

    @override
    def get_short_help_str(self, limit: int = 0) -> str:
        """Return the whole first sentence, which the command list wraps."""
        return re.split(r"(?<=\.)\s", self.help or "", maxsplit=1)[0]

    @override
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [
            piece.replace("{", "").replace("}", "") for piece in super().collect_usage_pieces(ctx)
        ]

    @override
    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows_by_section: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if (row := parameter.get_help_record(ctx)) is None:
                continue
            label, help_text = row
            if parameter.param_type_name == "option":
                rows_by_section["Options"].append(row)
                continue
            # The label is "METAVAR <type>". Only a list of choices tells the user anything.
            metavar, _, type_label = label.partition(" ")
            rows_by_section["Arguments"].append(
                (label if "|" in type_label else metavar, help_text)
            )
        for section, rows in rows_by_section.items():
            if rows:
                with formatter.section(section):
                    formatter.write_dl(rows)
