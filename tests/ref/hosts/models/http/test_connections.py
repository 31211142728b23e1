"""Proxies and certificates."""

import os
import shutil
import ssl
import subprocess

import httpx
import pytest
from ref import servers
from ref.agents import agent, ask, emit, literal
from ref.servers import ModelServer, Response

from ingot_ref import HttpProvider, ProviderConfig, ProviderKind, errors, run
from ingot_ref.hosts.models.http.proxies import proxy_for


@pytest.fixture(autouse=True)
def no_proxies(offline, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("url", "exceptions", "is_direct"),
    [
        ("http://127.0.0.1", "fd00::/8, 127.0.0.0/8", True),
        ("http://127.0.0.1", "fd00::/8,::1", False),
        ("http://[::1]:81", "::1", True),
        ("http://[::1]:81", "[::1]:81", True),
        ("http://a.model.test", ".model.test", True),
        ("http://model.test", "*.MODEL.test", True),
        ("http://amodel.test", "model.test", False),
        ("https://model.test", "model.test:443", True),
        ("https://model.test", "model.test:80", False),
        ("http://model.test", "*", True),
    ],
)
def test_no_proxy_is_read_in_each_of_its_forms(url, exceptions, is_direct, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "127.0.0.1:0")
    monkeypatch.setenv("NO_PROXY", exceptions)
    assert (proxy_for(httpx.URL(url)) is None) == is_direct


def test_a_proxy_that_is_not_used_cannot_fail_a_call(call, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:0")
    monkeypatch.setenv("NO_PROXY", "fd00::/8,127.0.0.1")
    assert call("openai", servers.openai("hi")).outputs["out"].value == "hi"


@pytest.mark.parametrize(
    ("status", "error"), [(502, errors.RequestRejected), (407, errors.ProviderMisconfigured)]
)
def test_a_proxys_error_names_it_without_its_password(status, error, failure, server, monkeypatch):
    with ModelServer() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", "//me:secret@"))
        proxy.script += [Response([b"No way"], status, {})] * 4
        found = failure("openai")
    assert (type(found), server.received) == (error, [])
    assert str(found).startswith(f"the proxy in HTTP_PROXY (127.0.0.1:{proxy.server_port}), on")


def test_plain_http_loads_no_certificates(call, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "absent.pem")
    assert call("openai", servers.openai("hi")).outputs["out"].value == "hi"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_an_untrusted_certificate_is_never_absorbed(monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(f"{make} {files}".split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")

    def answer(server):
        config = ProviderConfig("local", ProviderKind.OPENAI, server.url.replace("http", "https"))
        document = agent(ask(fallback=literal("default")), emit())
        return run(document, provider=HttpProvider(config, model="m")).outputs["out"].value

    with ModelServer(tls=context) as server:
        with pytest.raises(errors.ProviderFailed, match="set SSL_CERT_FILE"):
            answer(server)
        monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
        server.script.append(servers.openai("hi"))
        assert answer(server) == "hi"
