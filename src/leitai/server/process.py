"""Running the server under Uvicorn, in one process or several."""

import os
import socket
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from leitai.brokers.clients import open_queue
from leitai.core.errors import ConfigError, InputError
from leitai.providers import Providers
from leitai.runtime.logs import configure_logging
from leitai.runtime.site import Site, open_site
from leitai.server.app import create_app
from leitai.server.metrics import MULTIPROCESS_DIRECTORY_VARIABLE
from leitai.server.security import is_loopback
from leitai.server.state import TURN_DRAIN_SECONDS


def run_server(
    config_path: Path | None,
    host: str,
    port: int,
    worker_count: int,
    on_listening: Callable[[Site, str], None],
    background: bool = True,
) -> None:
    """Serve until a signal stops the server. Configuration errors are raised before it listens.

    `on_listening` is called with the site and its URL once the socket is open.
    """
    configure_logging()
    with open_site(config_path) as site:
        _validate_startup_config(site, host)
        app_factory = (
            partial(_create_worker_app, config_path, background)
            if worker_count > 1
            else partial(create_app, site, background)
        )
        uvicorn_config = build_uvicorn_config(site, app_factory, workers=worker_count)
        with _open_listener(host, port) as listener:
            url_host = f"[{host}]" if ":" in host else host
            on_listening(site, f"http://{url_host}:{listener.getsockname()[1]}")
            if worker_count > 1:
                with TemporaryDirectory(prefix="leitai-metrics-") as metrics_directory:
                    os.environ[MULTIPROCESS_DIRECTORY_VARIABLE] = metrics_directory
                    _Supervisor(uvicorn_config, sockets=[listener]).run()
            else:
                uvicorn.Server(uvicorn_config).run([listener])


class _Supervisor(Multiprocess):
    def terminate_all(self) -> None:
        """Close the listeners first, so that new clients go to another replica during the drain."""
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def build_uvicorn_config(
    site: Site, app_factory: Callable[[], FastAPI], **options: Any
) -> uvicorn.Config:
    """Return the Uvicorn configuration for `app_factory`, with any further `options`."""
    return uvicorn.Config(
        app_factory,
        factory=True,
        log_level="warning",
        log_config=None,
        # Client IP addresses must not be stored, not even in a log.
        access_log=False,
        server_header=False,
        proxy_headers=bool(site.config.trusted_proxies),
        forwarded_allow_ips=[str(network) for network in site.config.trusted_proxies],
        timeout_graceful_shutdown=TURN_DRAIN_SECONDS,
        ws="none",
        **options,
    )


def _validate_startup_config(site: Site, host: str) -> None:
    config = site.config
    if config.access == "local" and not is_loopback(host):
        raise ConfigError(
            'access: "local" serves this machine only. To listen on {host}, set access = "invite" '
            'or access = "public" at the top of leitai.toml.',
            code="local_access_requires_loopback",
            host=host,
        )
    Providers(config.providers).check_keys({model.provider for model in config.models.values()})
    # Each of these validates its environment variable when it is first evaluated.
    _ = site.secret, site.cache, site.stream, open_queue(site.environment)


def _open_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            "Cannot listen on {host}, port {port}: {reason}. Try another --port or --host.",
            code="listen_failed",
            host=host,
            port=port,
            reason=error.strerror,
        ) from None


def _create_worker_app(config_path: Path | None, background: bool) -> FastAPI:
    configure_logging()
    exit_stack = ExitStack()
    app = create_app(exit_stack.enter_context(open_site(config_path)), background)
    # This reference keeps the site open for the lifetime of the worker process.
    app.state.exit_stack = exit_stack
    return app
