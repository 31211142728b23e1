import pytest
from ref.hosts.tools.helpers import RemoteServer


@pytest.fixture
def remote():
    with RemoteServer() as server:
        yield server
        server.shutdown()
