import pytest
from ref import servers
from ref.agents import agent, ask, write
from ref.servers import KEY

from ingot_ref import IngotError, RoutingProvider, ScriptedProvider, load_model_config, run

ANY = {"mode": "unspecified"}
CATALOGUE = """
[[model.catalogue]]
model = "openai/small"
context = 8000
capabilities = ["vision"]

[[model.catalogue]]
model = "openai/unmeasured"
capabilities = ["vision", "reasoning"]

[[model.catalogue]]
model = "openai/large"
context = 400000
capabilities = ["vision"]
"""


def exact(reference):
    return {"mode": "exact", "reference": reference}


def capable(*capabilities, context):
    return {"mode": "capabilities", "capabilities": capabilities, "contextTokens": {"min": context}}


@pytest.fixture
def send(server, monkeypatch):
    """Make one call with these vendors' keys exported, and return what the server received."""

    def send(requirement, *variables, manifest="", speaks="openai", **options):
        for variable in variables:
            monkeypatch.setenv(variable, KEY)
        server.script = [servers.STREAMS[speaks]("hi")]
        config = load_model_config(write("ingot.toml", manifest.replace("URL", server.url)))
        provider = RoutingProvider.from_config(config, **options)
        run(agent(ask(), requirements={"model": requirement}), provider=provider)
        return server.received[-1]

    return send


def test_a_pinned_model_goes_to_its_vendor(send):
    sent = send(exact("google/g-1"), "OPENAI_API_KEY", "GOOGLE_API_KEY", speaks="google")
    assert sent.path == "/google/models/g-1:streamGenerateContent?alt=sse"


def test_a_pinned_vendor_with_no_key_is_never_answered_by_another(send, server):
    with pytest.raises(IngotError, match="export ANTHROPIC_API_KEY"):
        send(exact("anthropic/a-1"), "OPENAI_API_KEY")
    assert server.received == []


def test_a_declaration_takes_over_a_built_in_name_and_needs_no_key(send):
    manifest = '[[model.provider]]\nname="openai"\nkind="openai-compatible"\nbase-url="URL/mine"'
    sent = send(exact("openai/meta/llama"), "OPENAI_API_KEY", manifest=manifest)
    assert (sent.path, sent.body["model"]) == ("/mine", "meta/llama")
    assert "authorization" not in sent.headers


def test_an_unpinned_agent_gets_the_only_provider_or_the_default(send):
    assert send(ANY, "ANTHROPIC_API_KEY", speaks="anthropic").body["model"] == "claude-opus-5"
    with pytest.raises(IngotError, match="set `default`"):
        send(ANY, "OPENAI_API_KEY")
    with pytest.raises(IngotError, match="pass --model"):
        send(ANY, manifest='model.default = "openai"')
    assert send(ANY, manifest='model.default = "openai"', model="o-1").body["model"] == "o-1"


def test_requirements_choose_the_first_catalogue_entry_that_meets_them(send):
    for context, model in [(8000, "small"), (8001, "large")]:
        sent = send(capable("vision", context=context), "OPENAI_API_KEY", manifest=CATALOGUE)
        assert sent.body["model"] == model
    with pytest.raises(IngotError, match=r"small` lacks `reasoning`.*unmeasured` has no known"):
        send(capable("reasoning", context=1), manifest=CATALOGUE)


def test_a_declared_entry_replaces_the_built_in_one(send):
    wanted = capable("vision", context=1000)
    assert send(wanted, "ANTHROPIC_API_KEY", speaks="anthropic").body["model"] == "claude-opus-5"
    with pytest.raises(IngotError, match="lacks `vision`"):
        send(wanted, manifest='[[model.catalogue]]\nmodel = "anthropic/claude-opus-5"')


def test_a_router_streams_only_if_every_route_does():
    assert not RoutingProvider({"whole": ScriptedProvider()}).streams


def test_a_timeout_that_is_not_whole_seconds_is_refused(send, monkeypatch):
    monkeypatch.setenv("INGOT_MODEL_TIMEOUT_SECONDS", "15m")
    with pytest.raises(IngotError, match="whole number of seconds"):
        send(exact("openai/o-1"), "OPENAI_API_KEY")


LOCAL = '[[model.provider]]\nname = "local"\nkind = "openai"\nbase-url = "URL"\n'


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (LOCAL + f'api-key = "{KEY}"', "unknown field `api-key`"),
        (LOCAL + f'api-key-env = "{KEY}"', "not a key"),
        (LOCAL + 'api-key-env = "UNSET_KEY"', "export UNSET_KEY"),
        (LOCAL + "timeout-seconds = -1", "timeout-seconds"),
        (LOCAL + LOCAL, "more than one provider is named `local`"),
        (LOCAL.replace("openai", "gemini"), "needs `api-key-env`"),
        (LOCAL.replace("URL", f"127.0.0.1/?key={KEY}"), "must be an http or https URL"),
        ('model.default = "nobody"', "`default` is `nobody`"),
        ('[[model.catalogue]]\nmodel = "bare"', "`vendor/name`"),
        ('[[model.price]]\nmodel="m"\ninput="0.1234567"\noutput="1"\ncurrency="usd"', "six"),
    ],
)
def test_a_fault_in_the_manifest_is_named_and_shows_no_key(manifest, message, send):
    with pytest.raises(IngotError, match=message) as caught:
        send(exact("local/m"), manifest=manifest)
    assert KEY not in str(caught.value)
