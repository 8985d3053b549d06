import pytest

from tests.support.services import Kafka, RabbitMQ, Redis


def create_service_fixture(service_class):
    """Return a fixture with one server per package. A test that kills it must restart it."""

    @pytest.fixture(scope="package")
    def run_service():
        with service_class() as server:
            yield server

    return run_service


redis, rabbitmq, kafka = map(create_service_fixture, (Redis, RabbitMQ, Kafka))


@pytest.fixture
def enable_services(request, monkeypatch):
    """Return a function that configures the named services and returns their settings."""

    def set_service_environment(*names):
        settings = {}
        for name in names:
            settings |= request.getfixturevalue(name).create_site_environment()
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        return settings

    return set_service_environment
