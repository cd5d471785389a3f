import signal

import pytest

from tests.support.runs import Runs
from tests.support.web import Web
from warcloop.mapreduce.signals import STOPS


@pytest.fixture(autouse=True, scope="session")
def _signals_are_heard():
    """A background job ignores SIGINT, nohup ignores SIGHUP, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture
def stops_interrupt():
    """As the command sets them."""
    before = {number: signal.signal(number, signal.default_int_handler) for number in STOPS}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.fixture
def web():
    with Web() as served:
        yield served


@pytest.fixture
def tls_web():
    with Web(tls=True) as served:
        yield served


@pytest.fixture
def run(web, tmp_path):
    return Runs(web, tmp_path / "out")


@pytest.fixture
def tls_run(tls_web, tmp_path):
    return Runs(tls_web, tmp_path / "out")
