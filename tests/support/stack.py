"""The full deployment: nginx, two replicas, two workers, two raters and all four services."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest import mock

from tests.support.servers import SubprocessServer, wait_until
from tests.support.services import Kafka, Nginx, Postgres, RabbitMQ, Redis


class CommandProcess:
    """A `leitai worker` or `leitai rater` process for the site in `directory`."""

    def __init__(self, directory, command_name, instance_number=1):
        self._directory = directory
        self._command_name = command_name
        self.log_path = directory / f"{command_name}-{instance_number}.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception_info):
        try:
            self.stop()
        finally:
            self.kill()
        assert "Traceback" not in self.log_path.read_text(), self.log_path.read_text()

    def start(self):
        """Start or restart the process, and wait until it logs that it is ready."""
        with self.log_path.open("a") as log_file:
            log_offset = log_file.tell()
            command = [sys.executable, "-m", "leitai", self._command_name]
            self.process = subprocess.Popen(command, cwd=self._directory, stderr=log_file)

        def is_ready():
            assert self.process.poll() is None, self.log_path.read_text()
            return b"Waiting for" in self.log_path.read_bytes()[log_offset:]

        wait_until(is_ready, 120)

    def stop(self):
        """Send SIGTERM, and assert that the process exits with status 0."""
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log_path.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


class DeploymentStack:
    """Serves the site in `directory` at `url`, and sets its service variables in `os.environ`.

    `components` maps each name to a process with `kill` and `start` methods. `seed_database` is
    called after the services have started, and before any Leitai process starts.
    """

    def __init__(self, directory, seed_database=lambda: None):
        self._directory = directory
        self._seed_database = seed_database
        self.components = {}

    def __enter__(self):
        with ExitStack() as self._exit_stack:
            self._start_components(
                {"postgres": Postgres(), "redis": Redis(), "rabbitmq": RabbitMQ(), "kafka": Kafka()}
            )
            self.environment = {}
            for service in self.components.values():
                self.environment |= service.create_site_environment()
            self._exit_stack.enter_context(mock.patch.dict(os.environ, self.environment))
            self._seed_database()
            self.replicas = [SubprocessServer(self._directory, "--no-background") for _ in range(2)]
            processes = {
                f"replica-{number}": replica for number, replica in enumerate(self.replicas, 1)
            }
            for name in ("worker", "rater"):
                for number in (1, 2):
                    processes[f"{name}-{number}"] = CommandProcess(self._directory, name, number)
            self._start_components(processes)
            self._start_components({"nginx": Nginx(*(replica.url for replica in self.replicas))})
            self.url = self.components["nginx"].url
            self._exit_stack = self._exit_stack.pop_all()
        return self

    def __exit__(self, *exception_info):
        self._exit_stack.close()

    def create_client(self, role):
        """Return an API client with a token for `role` that connects through nginx."""
        client = self.replicas[0].create_client(role)
        client.base_url = f"{self.url}/api/v1"
        return client

    def _start_components(self, component_by_name):
        """Start the components concurrently, and add them to `components`."""
        with ThreadPoolExecutor(len(component_by_name)) as pool:
            futures = [
                pool.submit(self._exit_stack.enter_context, component)
                for component in component_by_name.values()
            ]
        for future in futures:
            future.result()
        self.components |= component_by_name
