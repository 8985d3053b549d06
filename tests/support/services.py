"""Real services that a test can kill, each on a free loopback port in a temporary directory.

    with Postgres() as postgres, Redis() as redis:
        environment = postgres.create_site_environment() | redis.create_site_environment()

`create_site_environment` returns the environment variables of a new, empty site on each call.
`.ci/services` installs the services.
"""

import asyncio
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import aio_pika
import psycopg
import pytest
import redis as redis_client
from confluent_kafka.admin import AdminClient

INSTALL_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "leitai-ci"
DEPLOY_DIRECTORY = Path(__file__).parents[2] / "deploy"
STARTUP_TIMEOUT_SECONDS = 120


def find_free_port():
    """Return a free port below the ephemeral range, so that it stays free during a restart."""
    while True:
        port = 20_000 + secrets.randbelow(12_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def require_executable(name, *directories):
    """Return the path of the executable `name` in `directories` or on PATH, or skip the test."""
    search_path = os.pathsep.join([*map(str, directories), os.environ["PATH"]])
    return shutil.which(name, path=search_path) or pytest.skip(
        f"{name} is not installed; .ci/services installs it"
    )


class ServiceProcess:
    """A service's process tree and its temporary directory, which is in `parent_directory`."""

    def __init__(self, parent_directory=None):
        self.directory = Path(tempfile.mkdtemp(prefix="leitai-test-", dir=parent_directory))
        self.log_path = self.directory / "log"
        self.port = find_free_port()
        self.popen_options = {"cwd": self.directory}
        self.process = None

    def __enter__(self):
        try:
            self.command = list(map(str, self.prepare_command()))
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception_info):
        self.kill()
        shutil.rmtree(self.directory)

    def start(self):
        """Start the service and wait until it is ready. A restart keeps the port and the files."""
        with self.log_path.open("a") as log_file:
            self.process = subprocess.Popen(
                self.command,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
                **self.popen_options,
            )
        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        while True:
            try:
                socket.create_connection(("127.0.0.1", self.port)).close()
                return self.check_readiness()
            except Exception:
                can_retry = self.process.poll() is None and time.monotonic() < deadline
                assert can_retry, self.log_path.read_text()[-3000:]
                time.sleep(0.1)

    def prepare_command(self):
        """Create the service's files, and return the command that starts it."""
        raise NotImplementedError

    def check_readiness(self):
        """Raise an exception unless the service accepts requests."""

    def signal_process_tree(self, signal_number):
        """Send `signal_number` to the service's process and all of its descendants."""
        pids = [self.process.pid]
        for pid in pids:
            for children_path in Path(f"/proc/{pid}/task").glob("*/children"):
                with suppress(OSError):
                    pids += map(int, children_path.read_text().split())
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal_number)

    def kill(self):
        if self.process and self.process.poll() is None:
            # SIGSTOP prevents the processes from forking between the listing and SIGKILL.
            self.signal_process_tree(signal.SIGSTOP)
            self.signal_process_tree(signal.SIGKILL)
            self.process.wait()


class Postgres(ServiceProcess):
    def __exit__(self, *exception_info):
        if self.process:
            # SIGKILL would leak the server's shared memory segments.
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
        super().__exit__()

    def prepare_command(self):
        debian_directories = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
        initdb = require_executable("initdb", *debian_directories)
        postgres = require_executable("postgres", *debian_directories)
        if os.geteuid() == 0:
            self.popen_options["user"] = "postgres"
            shutil.chown(self.directory, "postgres")
        initdb_options = ["-D", "data", "-U", "leitai", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(
            [initdb, *initdb_options], capture_output=True, check=True, **self.popen_options
        )
        return [postgres, "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", ""]

    def build_database_url(self, database_name):
        return f"postgresql://leitai@127.0.0.1:{self.port}/{database_name}"

    def execute(self, statement):
        with psycopg.connect(self.build_database_url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def check_readiness(self):
        self.execute("SELECT 1")

    def create_site_environment(self):
        database_name = f"site_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {database_name}")
        return {"LEITAI_DATABASE_URL": self.build_database_url(database_name)}


class Redis(ServiceProcess):
    def prepare_command(self):
        self.client = redis_client.Redis("127.0.0.1", self.port, decode_responses=True)
        executable = require_executable("redis-server")
        return [executable, "--bind", "127.0.0.1", "--port", self.port, "--save", ""]

    def check_readiness(self):
        self.client.ping()

    def create_site_environment(self):
        self.client.flushall()
        return {"LEITAI_REDIS_URL": f"redis://127.0.0.1:{self.port}"}


class RabbitMQ(ServiceProcess):
    def __exit__(self, *exception_info):
        super().__exit__()
        if hasattr(self, "_epmd"):
            self._epmd.kill()
            self._epmd.wait()

    def prepare_command(self):
        executable = Path(require_executable("rabbitmq-server", INSTALL_DIRECTORY / "rabbitmq/bin"))
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}/"
        (self.directory / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            "distribution.listener.interface = 127.0.0.1\n"
        )
        (self.directory / "plugins").write_text("[].")
        self.popen_options["env"] = env = {
            "HOME": str(self.directory),
            "LANG": "C.UTF-8",
            "PATH": f"{executable.parent}:{os.environ['PATH']}",
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(find_free_port()),
            "RABBITMQ_CONFIG_FILE": str(self.directory / "rabbitmq.conf"),
            "RABBITMQ_DIST_PORT": str(find_free_port()),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.directory / "plugins"),
            "RABBITMQ_LOG_BASE": str(self.directory),
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_MNESIA_BASE": str(self.directory / "data"),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none",
        }
        # Erlang would otherwise start epmd, its port mapper, as a daemon that outlives the test.
        self._epmd = subprocess.Popen([require_executable("epmd", executable.parent)], env=env)
        return [executable]

    def run_on_channel(self, operation):
        """Return the result of `await operation(channel)` on a new connection."""

        async def run_operation():
            async with await aio_pika.connect(self.url, timeout=10) as connection:
                return await operation(await connection.channel())

        return asyncio.run(run_operation())

    def check_readiness(self):
        self.run_on_channel(lambda channel: channel.set_qos(1))

    def create_site_environment(self):
        self.run_on_channel(lambda channel: channel.queue_delete("leitai.tasks"))
        return {"LEITAI_AMQP_URL": self.url}


class Kafka(ServiceProcess):
    def prepare_command(self):
        if not any((INSTALL_DIRECTORY / "kafka").glob("kafka_*.jar")):
            pytest.skip("Kafka is not installed; .ci/services installs it")
        self.address = f"127.0.0.1:{self.port}"
        controller_address = f"127.0.0.1:{find_free_port()}"
        (self.directory / "kafka.properties").write_text(f"""
            process.roles=broker,controller
            node.id=1
            listeners=PLAINTEXT://{self.address},CONTROLLER://{controller_address}
            advertised.listeners=PLAINTEXT://{self.address}
            controller.listener.names=CONTROLLER
            controller.quorum.voters=1@{controller_address}
            log.dirs=data
            auto.create.topics.enable=false
            offsets.topic.replication.factor=1
            offsets.topic.num.partitions=1
            group.initial.rebalance.delay.ms=0
            broker.heartbeat.interval.ms=500
            broker.session.timeout.ms=3000
            log.cleaner.dedupe.buffer.size=4194304
        """)
        (self.directory / "data").mkdir()
        (self.directory / "data/meta.properties").write_text(
            "version=1\nnode.id=1\ncluster.id=bGVpdGFpLXRlc3RzLTAwMQ\n"
        )
        java = require_executable("java")
        # These options minimize the JVM's memory use and startup time.
        options = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
        class_path = INSTALL_DIRECTORY / "kafka/*"
        return [java, *options, "-cp", class_path, "kafka.Kafka", "kafka.properties"]

    def check_readiness(self):
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        assert admin.list_topics(timeout=2).brokers

    def create_site_environment(self):
        prefix = f"site-{secrets.token_hex(4)}"
        return {"LEITAI_KAFKA_SERVERS": self.address, "LEITAI_KAFKA_PREFIX": prefix}


class Nginx(ServiceProcess):
    """nginx with `deploy/nginx.conf`, in which only the addresses are replaced."""

    def __init__(self, *replica_urls):
        super().__init__()
        self._replica_addresses = [url.removeprefix("http://") for url in replica_urls]
        self.url = f"http://127.0.0.1:{self.port}"

    def prepare_command(self):
        config = (DEPLOY_DIRECTORY / "nginx.conf").read_text()
        deployed_addresses = ("replica-1:8000", "replica-2:8000", "listen 80")
        test_addresses = (*self._replica_addresses, f"listen 127.0.0.1:{self.port}")
        for deployed_address, test_address in zip(deployed_addresses, test_addresses, strict=True):
            assert deployed_address in config
            config = config.replace(deployed_address, test_address)
        modules = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temp_paths = "".join(f"{module}_temp_path {module};" for module in modules)
        (self.directory / "nginx.conf").write_text(
            "daemon off; pid pid; events { worker_connections 4096; } "
            f"http {{ {temp_paths}\n{config} }}"
        )
        self.directory.chmod(0o755)
        executable = require_executable("nginx", "/usr/sbin")
        return [executable, "-p", self.directory, "-c", "nginx.conf", "-e", "stderr"]
