import pytest
from ref.servers import KEY, ModelServer

from ingot_ref.hosts import redaction
from ingot_ref.hosts.models import attempts


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    """An empty working folder, no key, and nothing but loopback for a provider to reach."""
    monkeypatch.chdir(tmp_path)
    for vendor, variables in redaction.VARIABLES.items():
        monkeypatch.setenv(f"INGOT_{vendor.upper()}_BASE_URL", "http://127.0.0.1:0/")
        for variable in variables:
            monkeypatch.delenv(variable, raising=False)
    monkeypatch.delenv("ANTHROPIC_WORKSPACE_ID", raising=False)
    monkeypatch.delenv("INGOT_MODEL_TIMEOUT_SECONDS", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(attempts, "FIRST_WAIT", 0.001)


@pytest.fixture
def server(monkeypatch):
    """A model server that every built-in provider points at."""
    with ModelServer() as server:
        for vendor in redaction.VARIABLES:
            monkeypatch.setenv(f"INGOT_{vendor.upper()}_BASE_URL", f"{server.url}/{vendor}")
        yield server


@pytest.fixture
def live(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return server
