"""The test folders mirror the source, so a module's tests are where a reader would look."""

import pytest
from support import ROOT

SOURCES = {
    "tests/ref": "ingot_ref",
    "tests/conform": "conformance/ingot_conform",
    "tests/corpus": "tools/corpus",
}


@pytest.mark.parametrize(("tests", "source"), SOURCES.items())
def test_each_test_folder_has_a_source_folder_of_that_name(tests, source):
    folders = {path.parent.relative_to(ROOT / tests) for path in (ROOT / tests).rglob("test_*.py")}
    assert folders
    assert [folder for folder in sorted(folders) if not (ROOT / source / folder).is_dir()] == []


@pytest.mark.parametrize("tests", ["tests/ref", "tests/conform"])
def test_each_top_level_source_folder_has_tests(tests):
    names = {path.parent.name for path in (ROOT / SOURCES[tests]).glob("*/__init__.py")}
    assert names
    tested = {path.relative_to(ROOT / tests).parts[0] for path in (ROOT / tests).rglob("test_*.py")}
    assert names - tested == set()
