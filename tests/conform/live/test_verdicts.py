"""`--live`, through real backends and real servers."""

import json
import shlex
import sys

import pytest
from support import ROOT, command, conform

from ingot_conform.backend import keys
from ingot_conform.live.servers import person

REQUEST = "live-models/prompt-system-and-context-are-sent"
SCHEMA = "live-models/list-is-asked-for-under-value"
HELD_BACK = "after = lambda stderr: stderr"


@pytest.mark.parametrize(
    ("name", "fault", "clause", "cause"),
    [
        (REQUEST, "artifact['nodes'][0]['args'].pop()", "model.request", "lacks the context"),
        (REQUEST, "artifact['nodes'][0]['args'].pop(0)", "model.request", "lacks the system"),
        (REQUEST, "artifact['nodes'][0]['prompt']['value'] = 'x'", "model.request", "the prompt"),
        (REQUEST, f"times = 2; {HELD_BACK}", "model.request", "is repeated"),
        (SCHEMA, "artifact['nodes'][0]['responseType'] = 'float[]'", "model.schema", "not fit"),
        (SCHEMA, "artifact['nodes'][0]['responseType'] = 'json'", "model.schema", "no schema"),
        (
            "live-models/cap-is-what-is-left-of-the-budget",
            "artifact['budget']['tokens'] = 101",
            "model.ceiling",
            "out of bounds",
        ),
        (
            "live-models/key-in-an-error-reaches-no-event",
            f"key = os.environ['{keys.MODEL_KEY_VARIABLE}'].encode()\n"
            "after = lambda stderr: stderr.replace(b'Bad key', key)",
            "model.secrets",
            "key is written into an event",
        ),
        (
            "live-tools/aliased-tool-is-called-after-the-handshake",
            "artifact['nodes'][0]['args'][0]['value']['value'] = 'Cork'",
            "mcp.calling",
            "wrong arguments",
        ),
        (
            "live-people/denied-question-reaches-nobody",
            "artifact['policy']['human']['decision'] = 'allow'",
            "consult.policy",
            "who must not be",
        ),
        (
            "live-recording/tool-result-is-recorded",
            "del request['record']",
            "cassettes.recording",
            "no cassette is written",
        ),
        (
            "live-recording/tool-result-is-recorded",
            "def after(stderr):\n"
            "    path = Path(request['record'])\n"
            "    path.write_text(path.read_text().replace('Digest\": \"', 'Digest\": \"0'))\n"
            "    return stderr",
            "cassettes.recording",
            "does not replay",
        ),
        (
            "live-recording/each-runtime-resumes-the-other",
            "request['snapshot'] = request['handBack'] + '.elsewhere'",
            "resumption.shared",
            "cannot go on from the snapshot",
        ),
        (
            "live-people/question-is-announced-and-its-context-shown",
            "artifact['nodes'][0]['args'].pop()",
            "consult.asked",
            "not shown",
        ),
        (
            "live-people/question-is-announced-and-its-context-shown",
            HELD_BACK,
            "consult.asked",
            "before the asking event",
        ),
    ],
)
def test_a_fault_that_only_a_server_sees_is_traced_to_its_clause(
    judge, monkeypatch, name, fault, clause, cause
):
    assert judge(name, "").passed
    monkeypatch.setattr(person, "_LOOKS", 20 if fault == HELD_BACK else person._LOOKS)
    result = judge(name, fault)
    assert (result.verdict, result.details[0].clause) == ("fail", clause)
    assert cause in result.cause


def test_a_case_over_the_wire_blames_its_replays_rules_only_if_the_replay_fails_too(judge):
    name, miscount = "live-wire/tools/result-is-bound", """b'"steps":1', b'"steps":2'"""
    always = f"after = lambda stderr: stderr.replace({miscount})"
    assert judge(name, always).details[0].clause != "cassettes.same-as-live"
    only_live = judge(name, f"if 'manifest' in request: {always}")
    assert only_live.details[0].clause == "cassettes.same-as-live"


def test_a_runtime_may_list_models_and_count_tokens_beside_its_request(judge):
    extra = """
from http.client import HTTPConnection
url = Path(request["manifest"]).read_text().split("http://")[1].split('"')[0]
host, _, path = url.partition("/")
for method, more in (("GET", "models"), ("POST", "count_tokens")):
    connection = HTTPConnection(host)
    connection.request(method, f"/{path}/{more}", '{"messages":"Which depths?"}')
    connection.getresponse().close()
"""
    assert judge(SCHEMA, extra).passed


def test_a_failure_that_quotes_the_port_is_still_the_same_bytes_each_time(judge):
    fault = (
        "url = Path(request['manifest']).read_text().split('http://')[1].split('/')[0].encode()\n"
        "after = lambda stderr: stderr.replace(b'Bad key', url)"
    )
    assert judge("live-models/key-in-an-error-reaches-no-event", fault, repeat=2).passed


def test_no_proxy_and_no_other_endpoint_reaches_a_live_backend():
    inherited = {"https_proxy": "x", "ALL_PROXY": "x", "INGOT_OPENAI_BASE_URL": "x", "PATH": "p"}
    given = keys.environment(inherited)
    assert (given.keys() & inherited.keys(), given["no_proxy"]) == ({"PATH"}, "127.0.0.1,localhost")


@pytest.mark.parametrize(
    ("features", "code"), [("recording people", 1), ("google recording people", 0), ("google", 1)]
)
def test_strict_demands_one_dialect_and_neither_mcp_nor_shared_snapshots(tmp_path, features, code):
    backend = tmp_path / "backend.py"
    backend.write_text(
        "import sys\nfrom ingot_ref import adapter\n"
        f"adapter.LIVE_FEATURES = {tuple(features.split())}\nadapter.main(sys.argv[1])"
    )
    line = shlex.join([sys.executable, str(backend)])
    names = (REQUEST, "live-tools/aliased-*", "live-recording/each-*", "live-recording/recording-*")
    cases = [word for name in names for word in ("--case", name)]
    result = conform("--live", "--strict", "--backend", line, "--worker", "-j1", *cases)
    assert result.returncode == code, result.stdout


def test_a_kept_case_runs_again_with_its_servers(tmp_path):
    name = "live-people/refused-gate-keeps-the-call-from-the-server"
    assert conform("--live", "--case", name, "--keep", tmp_path).returncode == 0
    traffic = tmp_path / name / "traffic.json"
    traffic.unlink()
    again = command(tmp_path / name / "rerun.sh")
    assert '{"event":"approvalDecided","node":"n0","allowed":false}' in again.stderr
    exchanges = json.loads(traffic.read_bytes())["exchanges"]
    assert [e["body"] for e in exchanges if e["party"] == "person"] == [{"node": "n0"}]


def test_live_cases_are_only_chosen_with_the_flag_and_a_baseline_may_name_them_without_it(tmp_path):
    assert "need --live" in conform("--case", REQUEST).stderr
    baseline = tmp_path / "known.toml"
    baseline.write_text(f'[failures]\n"{REQUEST}" = "x"\n"live-wire/tools/result-is-bound" = "x"\n')
    assert conform("--case", "tools/result-is-bound", "--baseline", baseline).returncode == 0


def test_a_stored_script_with_reasoning_or_pages_still_runs():
    result = conform("--live", "--suite", ROOT / "tests/stored/0.3.0/live-suite")
    assert "2 cases: 2 passed" in result.stdout


def test_a_stored_script_still_runs():
    result = conform("--live", "--suite", ROOT / "tests/stored/0.2.0/live-suite")
    assert "1 case: 1 passed" in result.stdout
    assert conform("validate", ROOT / "tests/stored/0.2.0/traffic.json").returncode == 0
