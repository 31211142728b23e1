"""The stream comparer, as a function and as `ingot-conform diff`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SAMPLES, conform

from ingot_conform.compare.events import compare_events

RECORD = SAMPLES / "logbook/run-finished.jsonl"
LINES = [
    b'{"event":"nodeStarted","node":"n0","kind":"loop"}',
    b'{"event":"nodeStarted","node":"n1","kind":"state.write"}',
    b'{"event":"stateWritten","node":"n1","field":"a"}',
    b'{"event":"stateWritten","node":"n1","field":"b"}',
    b'{"node":"n1","event":"stateWritten","field":"b"}',
    b'{"event":"runFailed","reason":"x"}',
    b'{"event":"runFailed","reason":7}',
]
streams = st.lists(st.sampled_from(LINES), max_size=12)
seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)


@seeded
@given(streams, st.lists(st.sampled_from([*LINES, b'{"event":', b'{"event":3}']), max_size=12))
def test_streams_differ_exactly_when_there_is_a_finding(expected, actual):
    assert bool(compare_events(expected, actual)) == (expected != actual)


@seeded
@given(streams.filter(bool), st.data())
def test_one_event_removed_or_inserted_is_one_finding(stream, data):
    shorter = list(stream)
    del shorter[data.draw(st.integers(0, len(stream) - 1))]
    for findings in (compare_events(stream, shorter), compare_events(shorter, stream)):
        assert len(findings) == 1
        assert "like it" not in findings[0].message


def test_distant_faults_in_a_long_repetitive_stream_stay_apart():
    expected = [b'{"event":"loopIteration","node":"n0","iteration":%d}' % n for n in range(5000)]
    expected = [line for iteration in expected for line in (iteration, *LINES[1:3])]
    actual = [*expected[:100], *expected[101:9002], LINES[3], *expected[9003:]]
    assert [finding.message for finding in compare_events(expected, actual)] == [
        "event 101: `nodeStarted` at node `n1` is missing",
        'event 9003: `stateWritten` at node `n1`: `field` should be "a", not "b"',
    ]


def test_a_record_equals_its_events_as_a_person_saved_them(tmp_path):
    events = RECORD.read_bytes().splitlines()[1:-1]
    saved = b"\xef\xbb\xbf" + b'\r\n\r\n{"delta":{"text":"x"}}\r\nlog\r\n'.join(events)
    result = conform("diff", RECORD, "-", input=saved.replace(b"router", b"tape").decode())
    same, note = result.stdout.splitlines()
    assert (result.returncode, same) == (0, f"the same {len(events)} events")
    assert "equal events do not mean equal values" in note


def test_different_runs_exit_1_with_the_first_difference():
    result = conform("diff", RECORD, SAMPLES / "logbook/run-failed.jsonl")
    assert result.returncode == 1
    assert '`outcome` should be "passed", not "failed"' in result.stdout.splitlines()[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RECORD.read_text().encode("utf-16"), "not UTF-8"),
        (b'\n{"event":"runStarted","agent"', "line 2: not valid JSON"),
        (b"only a log\n", "holds an event"),
    ],
    ids=["utf-16", "cut-off", "no-events"],
)
def test_what_is_not_a_stream_exits_2(tmp_path, content, message):
    (tmp_path / "a.jsonl").write_bytes(content)
    result = conform("diff", "a.jsonl", "a.jsonl", cwd=tmp_path)
    assert (result.returncode, message in result.stderr) == (2, True)
