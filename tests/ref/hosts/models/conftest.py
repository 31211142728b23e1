import pytest
from ref.agents import agent, ask, emit
from ref.servers import KEY

from ingot_ref import CollectingSink, HttpProvider, ProviderConfig, ProviderKind, errors, run
from ingot_ref.hosts.models.http.transport import Connections


class Watcher(CollectingSink):
    def __init__(self):
        super().__init__()
        self.text, self.verdicts = "", []

    def delta(self, node, text):
        self.text += text

    def settled(self, node, kept):
        self.verdicts.append(kept)


@pytest.fixture
def watcher():
    return Watcher()


@pytest.fixture
def call(server, watcher, monkeypatch):
    """Run a one-question agent against a script, and return its report."""
    monkeypatch.setenv("TEST_KEY", KEY)

    def call(vendor, *script, node=None, timeout=5, effort=None, model="m-1", **fields):
        server.script += script
        config = ProviderConfig(
            vendor, ProviderKind(vendor), f"{server.url}/v1", "TEST_KEY", timeout
        )
        provider = HttpProvider(config, model=model, effort=effort)
        return run(agent(node or ask(), emit(), **fields), provider=provider, sink=watcher)

    return call


@pytest.fixture
def failure(call):
    def failure(*arguments, **options):
        with pytest.raises(errors.ProviderFailed) as caught:
            call(*arguments, **options)
        return caught.value.cause

    return failure


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(Connections, "wait", lambda _, seconds: seconds and waits.append(seconds))
    return waits
