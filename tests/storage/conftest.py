import pytest

from tests.cluster import scenario
from tests.support.aws import Aws
from tests.support.web import Web
from warcloop.storage import retry


@pytest.fixture(scope="session")
def moto():
    with Aws() as aws:
        yield aws


@pytest.fixture
def aws(moto, monkeypatch):
    moto.use(monkeypatch)
    return moto


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between tries, noted and not slept."""
    noted = []
    monkeypatch.setattr(retry, "sleep", noted.append)
    return noted


@pytest.fixture(params=["local", "s3"])
def root(request, tmp_path):
    """An empty folder in each store. tests/cluster runs the same tests on HDFS."""
    if request.param == "local":
        return str(tmp_path / "root")
    return request.getfixturevalue("aws").bucket() + "/root"


@pytest.fixture
def remote(aws):
    return aws.bucket() + "/root"


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("SITE_PASSWORD", scenario.PASSWORD)
    with Web(tls=True) as web:
        yield scenario.Site(web, tmp_path)


@pytest.fixture(scope="session")
def inline(tmp_path_factory):
    """What the inline runner makes of that site, on a local disk."""
    return scenario.inline_result(tmp_path_factory.mktemp("inline"), tls=True)


@pytest.fixture
def small_site(tmp_path):
    with Web() as web:
        yield scenario.Site(web, tmp_path)


@pytest.fixture(scope="session")
def small_inline(tmp_path_factory):
    return scenario.inline_result(tmp_path_factory.mktemp("inline"), tls=False)
