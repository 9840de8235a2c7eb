from contextlib import closing

import docker
import pytest

from testkit.docker_engine import docker_host  # noqa: F401


@pytest.fixture
def engine(docker_host, monkeypatch):  # noqa: F811
    """A client of the test engine, at which the harness is aimed too."""
    monkeypatch.setenv("DOCKER_HOST", docker_host)
    for name in ("DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
        monkeypatch.delenv(name, raising=False)
    with closing(docker.APIClient(docker_host)) as api:
        yield api
