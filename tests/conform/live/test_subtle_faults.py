"""Mistakes that only one case shows, and those that only an untidy server or a slow start shows.

A fault is the verdict that it must get, the case, and code for tampering.py.
"""

import pytest
from conform.live.test_tool_faults import PRELUDE

HELPERS = """
import re, threading, time
from ingot_ref.hosts.models import live
from ingot_ref.hosts.models.dialects import anthropic, google, openai
from ingot_ref.hosts.overlap import Overlap
Provider = live.HttpProvider

def manifest(pattern, replacement=""):
    path = Path(request["manifest"])
    path.write_text(re.sub(pattern, replacement, path.read_text()))

def message(change):
    wrap(live, "_user_message")(lambda make, *given: change(make(*given)))

def events(dialect, change):
    wrap(dialect, "read")(lambda read, event, **options: read(change(event), **options))

def respelt(dialect, old, new):
    events(dialect, lambda event: json.loads(json.dumps(event).replace(old, new)))

def ceiling(change):
    wrap(Overlap, "__init__")(lambda start, self, provider, tools, most, *others, **named: start(
        self, provider, tools, change(most), *others, **named))

def calls_start_apart(seconds):
    turn = threading.Lock()
    @wrap(Provider, "complete")
    def _(complete, *given):
        with turn:
            time.sleep(seconds)
        return complete(*given)

def resends_after(status):
    @wrap(Session, "call")
    def _(call, *given):
        try:
            return call(*given)
        except errors.HostError as error:
            if status not in str(error):
                raise
            return call(*given)

def absorbs_a_refused_setup():
    @wrap(Provider, "complete")
    def _(complete, *given):
        try:
            return complete(*given)
        except errors.ProviderMisconfigured as error:
            raise errors.RequestRejected(str(error))
"""

FAULTS = {
    "takes the first model of the catalogue": (
        "advice",
        "live-models/model-has-every-required-capability",
        "artifact['requirements']['model']['capabilities'] = []",
    ),
    "ignores the required context": (
        "advice",
        "live-models/model-has-the-required-context",
        "artifact['requirements']['model'].pop('contextTokens')",
    ),
    "asks a model of its own choice": (
        "advice",
        "live-models/unfit-model-is-not-asked",
        "patch(Provider, 'model_for', lambda *given: 'favourite')",
    ),
    "has no ceiling by default": (
        "advice",
        "live-fan-out/ceiling-has-a-modest-default",
        "ceiling(lambda most: 1000)",
    ),
    "discards a write in a fan-out": (
        "fail",
        "live-fan-out/write-in-a-body-is-not-discarded",
        """
before, inside = (node for node in artifact["nodes"] if node["kind"] == "state.write")
inside["value"] = before["value"]
""",
    ),
    "ignores cwd": ("fail", "live-tools/cwd-is-relative-to-the-project", "manifest('cwd = .*')"),
    "starts a server where it was started itself": (
        "fail",
        "live-tools/server-starts-in-the-project",
        """wrap(stdio, "ServerProcess")(
    lambda start, command, folder, variables: start(command, Path.cwd(), variables))""",
    ),
    "leaves a null result out of its row": (
        "fail",
        "live-recording/null-tool-result-is-recorded",
        "rows('toolCalls', lambda row: row.pop('value'))",
    ),
    "repeats a secret from pass-env": (
        "fail",
        "live-tools/passed-secret-in-an-error-reaches-no-event",
        """wrap(Redactor, "__init__")(
    lambda start, self, names, *passed, **others: start(self, names))""",
    ),
    "names an unpriced model without the reason": (
        "advice",
        "live-models/price-in-another-currency-is-given-as-the-reason",
        "after = lambda stderr: re.sub(rb'(?m)^(note|warning): .*', b'unpriced: stub-1', stderr)",
    ),
    "drops the punctuation of a context": (
        "fail",
        "live-models/context-keeps-its-punctuation",
        "message(lambda text: re.sub('[:;()%]', ' ', text))",
    ),
    "cuts a text after 32,000 characters": (
        "fail",
        "live-models/very-long-texts-are-sent-whole",
        "message(lambda text: text if len(text) < 32_000 else text[:31_000] + text[-1000:])",
    ),
    "cuts a tool's argument after 32,000 characters": (
        "fail",
        "live-tools/long-argument-is-sent-whole",
        "arguments(lambda given: {name: given[name][:32_000] for name in given})",
    ),
    "sends a call again after a 400": (
        "fail",
        "live-tools/rejected-call-is-not-sent-again",
        "resends_after('400')",
    ),
    "sends a call again after a 408": (
        "fail",
        "live-tools/rejected-call-is-not-sent-again",
        "resends_after('408')",
    ),
    "opens one call too many, 0.15 s apart": (
        "fail",
        "live-fan-out/freed-place-is-taken-by-one-element",
        "ceiling(lambda most: most + 1); calls_start_apart(0.15)",
    ),
    "ignores cwd beside a url": (
        "fail",
        "live-tools/cwd-beside-a-url-is-refused",
        "manifest('cwd = .*')",
    ),
    "drops a chunk whose id has changed": (
        "advice",
        "live-models/chunk-with-another-id-is-not-dropped",
        "events(openai, lambda event: {} if event['id'] == 'chatcmpl-2' else event)",
    ),
    "takes Gemini's thoughts for text": (
        "advice",
        "live-models/reasoning-is-no-part-of-prose",
        """respelt(google, '"thought"', '"other"')""",
    ),
    "leaves out Gemini's thinking tokens": (
        "advice",
        "live-models/reasoning-tokens-are-output",
        "respelt(google, 'thoughtsToken', 'other'); respelt(google, 'totalToken', 'more')",
    ),
    "leaves out Anthropic's cached tokens": (
        "advice",
        "live-models/cached-tokens-are-input",
        "respelt(anthropic, 'cache_read', 'other')",
    ),
    "takes an unknown ending for a finish": (
        "advice",
        "live-models/answer-with-a-rare-ending-is-not-bound",
        "respelt(google, 'OTHER', 'STOP')",
    ),
    "absorbs a 401": (
        "advice",
        "live-models/refused-key-is-not-absorbed",
        "absorbs_a_refused_setup()",
    ),
    "reads one page of tools": (
        "advice",
        "live-tools/tool-on-a-later-page-is-found",
        "wrap(Session, '_request')(lambda ask, *given: ask(*given) | {'nextCursor': None})",
    ),
    "keeps an expired session": (
        "advice",
        "live-tools/expired-session-is-replaced",
        """
@wrap(Http, "_refusal")
def _(refusal, self, *given):
    kept = self._session, self.revision
    error = refusal(self, *given)
    self._session, self.revision = kept
    return errors.ToolError(str(error))
""",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_caught(judge, fault):
    verdict, case, code = FAULTS[fault]
    result = judge(case, PRELUDE + HELPERS + code)
    assert result.verdict == verdict
    assert "Traceback" not in "".join(result.backend_said)


@pytest.mark.slow
def test_one_call_too_many_is_seen_when_calls_start_later_than_the_first_patience(judge):
    code = PRELUDE + HELPERS + "calls_start_apart(0.5)\n"
    case = "live-fan-out/freed-place-is-taken-by-one-element"
    assert judge(case, code).passed
    assert "open at once" in judge(case, code + "ceiling(lambda most: most + 1)").findings[0]


def test_an_ill_typed_tool_result_may_be_recorded_as_an_error(judge):
    code = "rows('toolCalls', lambda row: row.update(error=row.pop('value')))"
    assert judge("live-recording/ill-typed-tool-result-is-recorded", PRELUDE + code).passed
