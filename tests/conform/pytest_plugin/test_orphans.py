"""An update deletes the snapshots that no test needs, and no others."""

import shutil

import pytest

TESTS = """
    import os
    from syrupy.extensions.json import JSONSnapshotExtension
    LATER = "LATER" in os.environ

    def test_fails_early(ingot_snapshot):
        assert not LATER
        assert mark("a") == ingot_snapshot

    @pytest.mark.parametrize("label", ["a/b", "kept"] + ["gone"] * (not LATER))
    def test_skipped(ingot_snapshot, label):
        if LATER and label == "a/b":
            pytest.skip()
        assert mark(label) == ingot_snapshot
        assert {"a.json": "1"} == ingot_snapshot

    @pytest.mark.slow
    def test_marked(ingot_snapshot):
        assert mark("a") == ingot_snapshot

    class TestClass:
        def test_shorter(self, ingot_snapshot):
            assert mark("a") == ingot_snapshot
            assert LATER or mark("b") == ingot_snapshot

    def test_both(snapshot, ingot_snapshot):
        assert "amber" == snapshot
        assert {"a": 1} == snapshot.use_extension(JSONSnapshotExtension)
        assert mark("a") == ingot_snapshot
"""
ONE = """
    def test_{0}(ingot_snapshot):
        assert mark("a") == ingot_snapshot
"""


@pytest.fixture(scope="module")
def taken(shared_project):
    shared_project.write("pytest.ini", "[pytest]\nmarkers = slow\n")
    shared_project.write("test_it.py", TESTS)
    for name in ("deleted", "ignored", "unimportable", "emptied"):
        shared_project.write(f"test_{name}.py", ONE.format(name))
    assert shared_project.run("--snapshot-update", "-n2").code == 0
    (shared_project.root / "test_deleted.py").unlink()
    shared_project.write("test_unimportable.py", "pytest.importorskip('no_such_module')")
    shared_project.write("test_emptied.py", "")
    shared_project.write("__ingot_snapshots__/test_it/README.md", "Not a snapshot.")
    return shared_project


@pytest.fixture
def later(taken, project):
    shutil.copytree(taken.root, project.root, dirs_exist_ok=True)
    return project


def deleted_by(project, *arguments):
    before = project.snapshots()
    project.run("--snapshot-update", "--ignore=test_ignored.py", *arguments, LATER="1")
    after = project.snapshots()
    assert after.items() <= before.items()
    return {name.partition("~")[0] for name in before.keys() - after.keys()}


ORPHANS = {
    "test_deleted.jsonl",
    "test_emptied.jsonl",
    "TestClass.test_shorter",
    "test_skipped[gone].jsonl",
    "test_skipped[gone]@a.json",
}


@pytest.mark.parametrize("arguments", [(), ("-n2", ".")], ids=["alone", "xdist"])
def test_real_orphans_go_and_live_snapshots_stay(later, arguments):
    assert deleted_by(later, *arguments) == ORPHANS


@pytest.mark.parametrize(
    "arguments", [("-x",), ("-k", "not slow"), ("test_it.py::test_both", "test_emptied.py")]
)
def test_a_part_of_the_tests_deletes_nothing_live(later, arguments):
    syrupys_own = {"test_it.ambr", "test_both.json"}  # With -x, it deletes those by itself.
    assert deleted_by(later, *arguments) <= ORPHANS | syrupys_own


def test_a_rerun_of_the_last_failures_deletes_nothing_live(later):
    later.run(LATER="1")
    assert deleted_by(later, "--lf") <= ORPHANS


def test_tests_that_cannot_be_collected_keep_their_snapshots(later):
    later.edit(
        "test_it.py", "class TestClass:", "@pytest.mark.parametrize('x', [1])\nclass TestClass:"
    )
    later.write("test_emptied.py", "syntax error")
    assert deleted_by(later, "--continue-on-collection-errors") == {"test_deleted.jsonl"}


def test_orphans_fail_a_run_and_are_named(later):
    later.edit("test_it.py", "assert not LATER", "pass")
    ran = later.run("--snapshot-details", "--ignore=test_ignored.py", LATER="1")
    assert (ran.code, ran.named("failure")) == (1, set())
    assert "5 snapshots unused" in ran.output
    assert "Unused test_deleted/test_deleted.jsonl (" in ran.output
