"""The OpenAPI document and the command line, each as a flat mapping without prose.

`python -m tests.compatibility.interfaces` rewrites the snapshots. Run it only for a release.
"""

import json
from pathlib import Path

from typer.main import get_command

from leitai.cli.app import app
from leitai.server.app import create_api

SNAPSHOT_DIRECTORY = Path(__file__).parent / "snapshots"
PROBLEM_MEDIA_TYPE = "application/problem+json"
PROSE_KEYWORDS = {"description", "summary", "title", "examples"}


def strip_prose(schema):
    """Return a copy of the JSON Schema `schema` without `PROSE_KEYWORDS`."""
    if isinstance(schema, list):
        return [strip_prose(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        keyword: (
            {name: strip_prose(field) for name, field in value.items()}
            if keyword == "properties"
            else strip_prose(value)
        )
        for keyword, value in schema.items()
        if keyword not in PROSE_KEYWORDS
    }


def describe_openapi():
    """Return one entry per operation, parameter, body, response, schema and schema field."""
    document = create_api().openapi()
    entries, schemas = {}, document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            entries[route] = operation["operationId"]
            for parameter in operation.get("parameters", []):
                key = f"{route} {parameter['in']} {parameter['name']}"
                entries[key] = describe_field(parameter["schema"], parameter["required"])
            if body := operation.get("requestBody"):
                entries[f"{route} body"] = strip_prose(body)
            for status, response in operation["responses"].items():
                content = response.get("content", {})
                # Every operation repeats the problem schema inline. It is described once, by field.
                if problem := content.get(PROBLEM_MEDIA_TYPE):
                    schemas["Problem"], content = problem["schema"], {PROBLEM_MEDIA_TYPE: "Problem"}
                entries[f"{route} response {status}"] = strip_prose(content)
    for name, schema in schemas.items():
        fields, required = schema.pop("properties", {}), schema.pop("required", [])
        entries[f"schema {name}"] = strip_prose(schema)
        for field, field_schema in fields.items():
            entries[f"schema {name}.{field}"] = describe_field(field_schema, field in required)
    return entries


def describe_field(schema, required):
    return ["required" if required else "optional", strip_prose(schema)]


def describe_command(command, command_line):
    """Yield one entry per command, option and positional argument, recursively."""
    yield command_line, "command"
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    for parameter in command.params:
        entry = {"required": parameter.required, "default": parameter.default}
        if parameter.multiple or parameter.nargs == -1:
            entry["repeatable"] = True
        if getattr(parameter, "is_flag", False):
            entry["flag"] = True
        if parameter in arguments:
            yield f"{command_line} argument {arguments.index(parameter)}", entry
        else:
            for option in [*parameter.opts, *parameter.secondary_opts]:
                yield f"{command_line} {option}", entry
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from describe_command(subcommand, f"{command_line} {name}")


def describe_cli():
    return json.loads(json.dumps(dict(describe_command(get_command(app), "leitai")), default=str))


def read_snapshot(name):
    return json.loads((SNAPSHOT_DIRECTORY / f"{name}.json").read_text(encoding="utf-8"))


def write_snapshot(name, entries):
    """Write `entries` with one entry per line."""
    lines = (f"{json.dumps(key)}: {json.dumps(entries[key])}" for key in sorted(entries))
    content = "{\n" + ",\n".join(lines) + "\n}\n"
    (SNAPSHOT_DIRECTORY / f"{name}.json").write_text(content, encoding="utf-8")


if __name__ == "__main__":
    write_snapshot("openapi", describe_openapi())
    write_snapshot("cli", describe_cli())
