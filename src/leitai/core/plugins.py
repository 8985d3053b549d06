"""Loading of optional code: plugins from entry points, and packages from optional extras.

Built-in providers, judges and formats load through the same entry points as third-party ones.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from typing import Any

from leitai.core.errors import ConfigError


def load_plugin(group: str, name: str, setting: str) -> Any:
    """Load the entry point `name` of `group`. An error cites `setting` as the source of `name`."""
    installed_plugins = entry_points(group=group)
    if name not in installed_plugins.names:
        raise ConfigError(
            "no installed package provides {name!r}. "
            "Use one of {installed_names}, or install its plugin.",
            code="plugin_not_installed",
            name=name,
            installed_names=sorted(installed_plugins.names),
        ).add_location(setting)
    return installed_plugins[name].load()


@contextmanager
def require_extra(extra: str, setting: str) -> Iterator[None]:
    """Convert an `ImportError` to a `ConfigError` that says to install `extra` for `setting`."""
    try:
        yield
    except ImportError as error:
        raise ConfigError(
            "{setting} needs the package {package}. In Leitai's source directory, run: "
            "pip install '.[{extra}]'",
            code="extra_not_installed",
            setting=setting,
            package=error.name,
            extra=extra,
        ) from None
