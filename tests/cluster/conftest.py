import os

import pytest

from tests.storage.conftest import aws, inline, moto, site, small_site  # noqa: F401
from tests.support.hadoop import Hadoop
from warcloop import storage


@pytest.fixture(scope="session")
def daemons(tmp_path_factory):
    with Hadoop(tmp_path_factory.mktemp("hadoop")) as hadoop:
        yield hadoop


@pytest.fixture
def hadoop(daemons, monkeypatch):
    for name, value in daemons.env.items():
        monkeypatch.setenv(name, value)
    storage._store.cache_clear()
    return daemons


@pytest.fixture
def hdfs(hadoop):
    """A new folder in HDFS."""
    return f"hdfs:///test/{os.urandom(4).hex()}"
