"""`project()`, and the ways in which a team's test could pass when it should not."""

import shutil

import pytest
from support import ROOT, SCRIPTS, ingot_ref, needs

PRICE = '[[model.price]]\nmodel = "stub-1"\ninput = "9000"\noutput = "0"\ncurrency = "usd"\n'
TESTS = """
    test_project = project()

    def test_replay(ingot_replay, ingot_snapshot):
        run = ingot_replay("target/ingot/Logbook.ir.json", "tests/cassettes/example.json")
        assert run == ingot_snapshot
"""
BOTH = {"test_project[example]", "test_replay"}


@pytest.fixture(scope="module")
def taken(shared_project):
    shared_project.make_ingot_project("logbook")
    failing = shared_project.root / "tests/cassettes/failing"
    failing.mkdir()
    shutil.copy(shared_project.root / "logbook/cassette-failed.json", failing / "none.json")
    shared_project.write("tests/test_it.py", TESTS)
    ran = shared_project.run("--snapshot-update", "--ingot-backend=ingot-conform --adapter")
    assert ran.named("passed") == BOTH | {"test_project[failing/none]"}, ran.output
    return shared_project


@pytest.fixture
def team(taken, project):
    shutil.copytree(taken.root, project.root, dirs_exist_ok=True)
    return project


def test_a_changed_output_or_memory_fails_and_an_unchecked_build_is_no_pass(team):
    team.edit("target/ingot/Logbook.ir.json", '"op": "+"', '"op": "-"')
    team.edit("tests/cassettes/example.json", "Four stars.", "OOPS")
    team.write("tests/test_as_is.py", "test_as_is = project(build=False, events=False)")
    ran = team.run("-n2", PATH=str(SCRIPTS))
    assert ran.named("passed") == {"test_as_is[failing/none]"}
    assert "pass `build=False`" in ran.texts["test_project[example]"]
    assert "`$.visits` should be 1, not -1" in ran.texts["test_replay"]
    assert all("OOPS" in ran.texts[test] for test in ("test_replay", "test_as_is[example]"))
    assert "+   value = -1" in ran.texts["test_as_is[example]"]
    assert ran.output.count("the build was not checked against the source") == 1


def test_a_project_can_keep_only_transcripts_with_their_memory_and_gates(project):
    project.make_ingot_project("harbour")
    denied = "--cassette", "tests/cassettes/example.json", "--record", "tests/cassettes/no.json"
    assert ingot_ref("run", *denied, cwd=project.root).returncode == 1
    project.write("test_it.py", "test_project = project(events=False)")
    assert project.run().named("failure") == {"test_project[example]"}
    assert project.run("--snapshot-update").code == 0
    assert project.run("--ingot-backend=python -m ingot_ref adapter").code == 0
    assert not list(project.root.glob("__ingot_*"))


def test_a_test_can_assert_on_a_prompt_and_on_a_tools_arguments(project):
    test = """
        def test_requests(ingot_replay):
            requests = ingot_replay(*HARBOUR, approve=True).requests
            assert requests[0].arguments["days"] == 2
            assert requests[2].prompt.startswith("Outlook for")
    """
    project.write("test_it.py", test)
    assert project.run().named("passed") == {"test_requests"}


def test_a_replay_keeps_a_recorded_input_that_now_equals_a_key(project):
    project.write("test_it.py", "def test_it(ingot_replay): ingot_replay(*HARBOUR, approve=True)")
    assert project.run(OPENAI_API_KEY="Çeşme").named("passed") == {"test_it"}


def test_the_manifest_gives_prices_and_names_keys(team):
    provider = 'name = "own"\nkind = "openai"\nbase-url = "http://127.0.0.1:9"\napi-key-env = "OWN"'
    team.make_ingot_project("logbook", f"{PRICE}[[model.provider]]\n{provider}")
    key = "def test_key(ingot_snapshot): assert mark('own-0123456789' 'abc') == ingot_snapshot"
    team.write("tests/test_key.py", key)
    ran = team.run("--snapshot-update", OWN="own-0123456789abc")
    assert all("its `cost` limit of 1 usd" in ran.texts[test] for test in BOTH)
    assert "holds an API key" in ran.texts["test_key"]


@needs("ingot")
@pytest.mark.parametrize(
    ("old", "new", "of_replay", "of_project"),
    [
        ("/// Two", "// A new comment.\n/// Here are two", None, None),
        ("Draft a note", "Draft a poem", "has changed; run `ingot build`", "main.ing:23: emit"),
        ("agent Logbook", "agent Diary", "the source has no agent", "it was recorded from"),
        ("verify Positive", "verify Negative", "main.ing does not compile", "`Negative`"),
    ],
    ids=["comment", "prompt", "renamed", "broken"],
)
def test_an_edited_source_is_not_tested_by_its_old_build(team, old, new, of_replay, of_project):
    before = team.snapshots()
    team.edit("main.ing", old, new)
    ran = team.run("--snapshot-update")
    assert team.snapshots() == before
    if of_replay is None:
        assert ran.code == 0
    else:
        assert of_replay in ran.texts["test_replay"]
        assert of_project in ran.texts["test_project[example]"]


def test_a_project_without_cassettes_is_not_a_pass(team):
    shutil.rmtree(team.root / "tests/cassettes")
    ran = team.run()
    assert (ran.code, "there is no cassette in tests/cassettes" in ran.output) == (2, True)


STORED = """
    def test_run(ingot_replay, ingot_snapshot):
        assert ingot_replay(*LOGBOOK) == ingot_snapshot

    def test_outputs_too(ingot_replay, ingot_snapshot):
        run = ingot_replay(*HARBOUR, approve=True)
        assert run == ingot_snapshot
        assert run.outputs == ingot_snapshot
"""


def test_the_snapshots_of_each_release_are_compared_and_gain_what_they_lack(project):
    project.write("test_agent.py", STORED)
    shutil.copytree(ROOT / "tests/stored/0.1.0/pytest", project.root, dirs_exist_ok=True)
    old, before = project.snapshots(), project.run()
    assert before.named("passed") == {"test_outputs_too"}
    assert "--snapshot-update-new-only writes it" in before.texts["test_run"]

    project.edit("logbook/Logbook.ir.json", '"drafted"', '"ready"')
    upgrade = project.run("--snapshot-update-new-only")
    assert 'should be "drafted", not "ready"' in upgrade.texts["test_run"]
    newest = ROOT / "tests/stored/0.2.0/pytest/__ingot_snapshots__/test_agent"
    assert old.items() < project.snapshots().items()
    assert project.snapshots() == {path.name: path.read_bytes() for path in newest.iterdir()}

    project.edit("logbook/Logbook.ir.json", '"ready"', '"drafted"')
    assert project.run().code == 0
