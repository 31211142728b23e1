"""A live failure shows the faulty part, marked, and then the request and the reply."""

import pytest
from click import unstyle
from msgspec.structs import replace

from ingot_conform.backend import keys
from ingot_conform.compare.excerpts import excerpt, json_part, lines_with, marked, plain
from ingot_conform.live.checks import exhibits
from ingot_conform.live.log import Exchange
from ingot_conform.live.script import Script
from ingot_conform.report.model import Report, with_blame
from ingot_conform.report.views import html, junit, markdown, terminal

SECRET = "sk-a-real-one"


def marks(part):
    return [piece for pieces in part.pieces() for piece in pieces[1::2]]


@pytest.mark.parametrize(
    ("name", "fault", "title", "faulty"),
    [
        (
            "live-models/cap-is-what-is-left-of-the-budget",
            "artifact['budget']['tokens'] = 101",
            "The request's body",
            ": 101",
        ),
        (
            "live-models/prompt-system-and-context-are-sent",
            "artifact['nodes'][0]['args'].pop()",
            "All the text of the request's messages",
            '(no "harbour")',
        ),
        (
            "live-tools/aliased-tool-is-called-after-the-handshake",
            "artifact['nodes'][0]['args'][0]['value']['value'] = 'Cork'",
            "The request's body, at `params`",
            '"arguments": {"port":"Cork"}',
        ),
        (
            "live-recording/tool-result-is-recorded",
            "def after(stderr):\n"
            "    path = Path(request['record'])\n"
            "    path.write_text(path.read_text().replace('Digest\": \"', 'Digest\": \"x'))\n"
            "    return stderr",
            "The recording, at `toolCalls[0]`",
            '"invocationDigest": "x',
        ),
    ],
)
def test_the_faulty_part_is_the_one_that_is_marked(judge, name, fault, title, faulty):
    (part,) = judge(name, fault).details[0].excerpts
    (mark,) = marks(part)
    assert part.title == title and faulty in mark


def test_every_view_has_the_marked_event_and_then_the_request_and_the_reply(judge):
    leak = f"after = lambda stderr: stderr.replace(b'Bad key', b'{keys.MODEL_KEY}')"
    result = judge("live-models/key-in-an-error-reaches-no-event", leak)
    report = with_blame(Report(backend="mine", cases=[result], report_version=2))
    carets = " " + "^" * len(keys.MODEL_KEY) + "\n"
    for text, mark in [
        (unstyle(terminal.render(report)), carets),
        (markdown.render([report]), carets),
        (junit.render([report]), carets),
        (html.render([report]).partition('id="cases"')[2], f"<mark>{keys.MODEL_KEY}</mark>"),
    ]:
        parts = (
            "The event",
            mark,
            "Request to the model server",
            "Reply (it answers with",
        )
        places = [text.index(part) for part in parts]
        assert places == sorted(places)


def test_a_run_that_goes_on_is_told_what_the_server_did(judge):
    ending = b'{"event":"runFinished","steps":1,"usage":{"inputTokens":0,"outputTokens":0}}\n'
    fault = f"after = lambda stderr: b''.join(stderr.splitlines(True)[:2]) + {ending!r}"
    first = judge("live-models/unknown-model-is-not-absorbed", fault).details[0]
    assert first.message.endswith("should fail: the model server answers with the status 404")
    assert '- {"event":"runFailed","reason":<any text>}' in first.diff
    assert first.traffic[1].lines[0] == "HTTP 404"


def test_a_run_that_fails_before_any_call_is_shown_its_events_and_its_manifest(judge):
    fault = "request['manifest'] += '.gone'"
    first = judge("live-tools/aliased-tool-is-called-after-the-handshake", fault).details[0]
    assert first.diff[0].startswith('- {"event":"runStarted"')
    assert first.traffic[0].lines == ("(nothing)",)
    assert 'command = "python"' in first.traffic[1].lines


def test_a_call_that_must_not_be_made_says_why(judge):
    fault = "artifact['budget']['steps'] = 9"
    first = judge("live-models/call-past-the-step-budget-is-not-sent", fault).details[0]
    assert first.message.endswith("first: at node `n1`: the run went past its `steps` limit of 1")


def test_a_credential_that_the_kit_did_not_make_up_is_never_shown():
    headers = {"authorization": f"Bearer {SECRET}", "x-api-key": SECRET, "cookie": SECRET}
    request = Exchange(
        party="model", server="google", method="POST", path=f"/?key={SECRET}", headers=headers
    )
    start = Exchange(party="tools", method="start", body={"HOME": SECRET}, process=1)
    parts = [exhibits.header(request, "authorization"), exhibits.request_line(request)]
    parts += exhibits.request_and_reply(request, Script(), [request])
    parts += [exhibits.variable(start, "HOME"), *exhibits.request_and_reply(start, Script(), [])]
    assert SECRET not in str(parts)
    ours = replace(request, headers={"x-api-key": keys.MODEL_KEY})
    assert marks(exhibits.header(ours, "x-api-key")) == [f"x-api-key: {keys.MODEL_KEY}"]


def test_a_mark_stays_on_its_word_through_escapes_and_cuts():
    line = "é\x1b" * 5000 + "key, \u202e and KEY" + "." * 5000
    part = lines_with("", f"none\n{line}", "key")
    assert marks(part) == ["key", "KEY"] and len(part.lines[0]) < 1000
    many = excerpt("", [*map(plain, "a" * 500), marked("  this"), *map(plain, "b" * 500)])
    assert marks(many) == ["this"] and len(many.lines) < 50


@pytest.mark.parametrize(
    ("root", "expected"),
    [
        ({"a": [{"b": 1, "c": 2}]}, '"b": 1'),
        ({"a": [{"c": 2}]}, '(no "b")'),
        ({"a": []}, "(no item 0)"),
        ({"a": 7}, '"a": 7'),
        ("no JSON", '"no JSON"'),
    ],
)
def test_a_path_is_followed_as_far_as_the_value_allows(root, expected):
    assert marks(json_part("", root, ("a", 0, "b"))) == [expected]
