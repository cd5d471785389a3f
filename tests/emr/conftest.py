import pytest

from tests.emr.nodes import Nodes
from tests.storage.conftest import aws, inline, moto, remote, site, small_site  # noqa: F401


@pytest.fixture
def nodes(aws, tmp_path):  # noqa: F811
    with Nodes(aws, tmp_path / "node") as nodes:
        yield nodes
