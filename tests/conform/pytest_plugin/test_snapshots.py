"""What `ingot_snapshot` takes, stores and refuses."""

import codecs
import re

import pytest
from support import SAMPLES

KEY = "sk-test-0123456789abcdef"
RECORD = (SAMPLES / "logbook/run-finished.jsonl").read_bytes()
FOLDER = "__ingot_snapshots__/test_it"

FORMS = """
    import ingot_ref

    RECORD = Path("logbook/run-finished.jsonl")
    NOISE = 'starting\\n{"delta":{"node":"n3","text":"4"}}\\n\\n'

    def played():
        sink = ingot_ref.CollectingSink()
        replay = ingot_ref.Replay(ingot_ref.load_cassette(LOGBOOK[1]))
        options = ingot_ref.RunOptions(inputs={"topic": "tides"})
        return sink, replay.run(ingot_ref.load_ir(LOGBOOK[0]), sink=sink, options=options)
"""


def test_every_form_of_a_stream_is_the_same_plain_snapshot(project):
    project.write(
        "test_it.py",
        FORMS
        + """
    def test_forms(ingot_snapshot, ingot_replay):
        sink, data = played()[0], RECORD.read_bytes()
        text = NOISE + data.decode().replace("\\n", "\\r\\n")
        forms = RECORD, data, text, data.splitlines(), sink, sink.events, ingot_replay(*LOGBOOK)
        for form in (*forms, forms[-1].events):
            assert form == ingot_snapshot(name="all")
            assert ingot_snapshot(name="all") == form
        assert sink.events[1:] != ingot_snapshot(name="all")

    def test_verbatim(ingot_snapshot):
        assert '{"label": "é\\u2028\\x85\\\\u00e9", "event": "checkpoint"}' == ingot_snapshot
        assert mark("second") == ingot_snapshot
    """,
    )
    assert project.run("--snapshot-update").code == 0
    assert project.snapshots() == {
        "test_forms+all.jsonl": b"".join(RECORD.splitlines(keepends=True)[1:-1]),
        "test_forms+all=entry.md": (SAMPLES / "logbook/entry.md").read_bytes(),
        "test_forms+all=persistent-memory.json": b'{\n  "last": "tides",\n  "visits": 1\n}\n',
        "test_verbatim.jsonl": '{"label": "é\u2028\x85\\u00e9", "event": "checkpoint"}\n'.encode(),
        "test_verbatim+1.jsonl": b'{"event":"checkpoint","node":"n0","label":"second"}\n',
    }


REFUSED = {
    "b''": "holds no events",
    "[]": "holds no events",
    "ingot_ref.CollectingSink()": "holds no events",
    "str(RECORD)": "Give a file as a `pathlib.Path`",
    "Path('logbook/entry.md')": "entry.md holds no events",
    "Path('gone.jsonl')": "gone.jsonl: No such file",
    "mark('a') + mark('b')[:30]": "line 2: not valid JSON",
    "mark('a').replace('node', 'label')": "the key `label` appears twice",
    "mark('a').encode('utf-16')": "UTF-16, not UTF-8",
    "played()[1]": "a RunReport holds no events. Run with `sink=CollectingSink()`",
    "None": "this NoneType cannot be snapshotted",
    "json.loads(mark('a'))": "a mapping is taken as artifacts",
    "{}": "no artifacts",
    "mark(os.environ['OPENAI_API_KEY'])": "holds an API key",
    "{'a.md': os.environ['OPENAI_API_KEY']}": "holds an API key",
}


def test_bad_input_is_never_stored_and_never_passes(project):
    tests = "".join(
        f"\n    def test_{word}_{number}(ingot_snapshot): assert {source} {sign} ingot_snapshot"
        for number, source in enumerate(REFUSED)
        for word, sign in (("equal", "=="), ("unequal", "!="))
    )
    project.write("test_it.py", f"{FORMS}\n    import os{tests}")
    ran = project.run("--snapshot-update", OPENAI_API_KEY=KEY)
    for number, message in enumerate(REFUSED.values()):
        assert message in ran.texts[f"test_equal_{number}"]
        assert message in ran.texts[f"test_unequal_{number}"]
    assert project.snapshots() == {}
    assert KEY not in ran.output
    assert "pytest_plugin" not in ran.output


def test_no_two_ids_share_a_file_on_any_disk(project):
    project.write(
        "test_it.py",
        """
        IDS = ["a/b", "ab", "a_b", "a\\\\b", "AB", "a:b", "a+1", "a@b.md", "../..", "é", "*"]
        IDS += ["x" * 400 + "1", "x" * 400 + "2", "a", "a]+b"]

        @pytest.mark.parametrize("label", IDS)
        def test_id(ingot_snapshot, label):
            assert mark(label) == ingot_snapshot

        def test_names(ingot_snapshot):
            for label in [*IDS, "1"]:
                assert mark(label) == ingot_snapshot(name=label)
            assert mark("first") == ingot_snapshot
            assert mark("second") == ingot_snapshot

        class TestA:
            def test_names(self, ingot_snapshot):
                assert mark("upper") == ingot_snapshot

        class Testa:
            def test_names(self, ingot_snapshot):
                assert mark("lower") == ingot_snapshot
        """,
    )
    assert project.run("--snapshot-update", "-Werror").code == 0
    names = {name.lower() for name in project.snapshots()}
    assert len(names) == 35
    assert all(re.fullmatch(r"[\w.+~\[\]-]{1,160}", name, re.ASCII) for name in names)
    again = project.run()
    assert (again.code, "35 snapshots passed" in again.output) == (0, True)


@pytest.fixture(scope="module")
def changed(shared_project):
    """Snapshots are taken, things change, and pytest runs without and then with an update."""
    project = shared_project
    project.write(
        "test_it.py",
        FORMS
        + """
    import os
    LATER = "LATER" in os.environ
    def failed(reason): return mark("a") + '{"event":"runFailed","reason":"%s"}' % reason

    def test_checkout(ingot_snapshot):
        assert RECORD == ingot_snapshot
        assert played()[1].outputs == ingot_snapshot

    def test_folder(ingot_snapshot, tmp_path):
        (tmp_path / "Data.json").write_text('{"a": %s}' % ("1.0" if LATER else "1"))
        assert tmp_path == ingot_snapshot

    def test_dropped(ingot_snapshot):
        assert {"a.md": b"", **({} if LATER else {"b.txt": "b"})} == ingot_snapshot

    def test_typed(ingot_snapshot):
        assert ingot_snapshot == mark(1 if LATER else True)

    def test_spelling(ingot_snapshot):
        assert mark("a").replace(",", ", " if LATER else ",") == ingot_snapshot

    def test_long(ingot_snapshot):
        events = [mark(str(n % 7)) for n in range(10_000)]
        events[5000:5000] = ['{"event":"emitted","node":"n9","output":"x"}'] * LATER
        assert events == ingot_snapshot

    def test_damaged(ingot_snapshot):
        assert mark("a") == ingot_snapshot

    def test_new(ingot_snapshot):
        assert not LATER or mark("a") == ingot_snapshot

    def test_wording(ingot_snapshot):
        assert failed("later" if LATER else "earlier") == ingot_snapshot

    def test_fails_now(ingot_snapshot):
        assert (failed("it broke") if LATER else mark("a")) == ingot_snapshot

    def test_stale(ingot_snapshot):
        asked = '{"event":"nodeStarted","node":"n1","kind":"llm.call"}\\n'
        assert not LATER or asked + '{"event":"runFailed","reason":"nein"}' == ingot_snapshot

    def test_not_stale(ingot_snapshot):
        assert failed("the check `CassetteIsRewound` did not hold") == ingot_snapshot

    def test_hook(ingot_snapshot):
        assert {"a.md": "text"} == ingot_snapshot

    class TestOwnFixture:
        @pytest.fixture
        def snapshot(self): return {"of": "a database"}

        def test_own_fixture(self, snapshot, ingot_snapshot):
            assert mark(snapshot["of"]) == ingot_snapshot

    def test_meant_to_fail(ingot_snapshot):
        assert (failed("no cassette row") if LATER else mark("a")) == ingot_snapshot(fails=True)
    """,
    )
    assert project.run("--snapshot-update").code == 0
    for path in (project.root / FOLDER).glob("test_checkout*"):
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    project.edit(f"{FOLDER}/test_damaged.jsonl", "\n", "\n=======")
    project.edit(f"{FOLDER}/test_hook@a.md", "text", "text\n")
    before = project.snapshots()
    checked = project.run(LATER="1")
    assert project.snapshots() == before
    updated = project.run("--snapshot-update", "--ingot-compare=fields", LATER="1")
    return checked, updated, before, project.snapshots()


@pytest.mark.parametrize(
    ("test", "why"),
    [
        ("test_folder", "`$.a` should be 1, not 1.0"),
        ("test_dropped", "this run has no artifact for"),
        ("test_typed", "`label` should be true, not 1"),
        ("test_spelling", "the same fields in different bytes"),
        ("test_damaged", "test_damaged.jsonl: line 2: not valid JSON"),
        ("test_hook", "exclude __ingot_snapshots__/ from it"),
        ("test_new", "there is no snapshot"),
    ],
)
def test_a_change_fails_with_its_reason(changed, test, why):
    assert why in changed[0].texts[test]


def test_a_checkout_and_the_free_fields_change_nothing(changed):
    checked, _, before, after = changed
    assert checked.named("passed") == {
        "test_checkout",
        "test_wording",
        "test_not_stale",
        "test_own_fixture",
    }
    for name in ("test_checkout.jsonl", "test_checkout@entry.md", "test_wording.jsonl"):
        assert after[name] == before[name]


def test_one_event_among_ten_thousand_is_a_short_whole_diff(changed):
    lines = [line for line in changed[0].texts["test_long"].splitlines() if line.startswith("E ")]
    assert "event 5001: `emitted` at node `n9` is unexpected" in lines[2]
    assert len(lines) == 8
    assert "--snapshot-update" in lines[-1]


def test_an_update_stores_changes_and_mends_damage(changed):
    _, _, before, after = changed
    assert after["test_typed.jsonl"].endswith(b'"label":1}\n')
    assert after["test_damaged.jsonl"] == after["test_new.jsonl"]
    assert before.keys() - after.keys() == {"test_dropped@b.txt"}


def test_fields_mode_accepts_another_spelling(changed):
    _, updated, before, after = changed
    assert updated.outcomes["test_spelling"] == "passed"
    assert after["test_spelling.jsonl"] == before["test_spelling.jsonl"]


def test_an_update_stores_a_new_failure_only_if_it_is_meant(changed):
    _, updated, before, after = changed
    assert updated.named("failure") == {"test_fails_now", "test_stale"}
    assert "as it would from a stale cassette" in updated.texts["test_stale"]
    assert "test_stale.jsonl" not in after
    assert after["test_fails_now.jsonl"] == before["test_fails_now.jsonl"]
    assert b"runFailed" in after["test_meant_to_fail.jsonl"]
