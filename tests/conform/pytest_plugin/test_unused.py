"""The plugin as a project that has only installed it sees it."""

import sys

from support import ROOT, command


def test_it_loads_by_itself_and_imports_next_to_nothing(tmp_path):
    (tmp_path / "test_it.py").write_text("def test_it(snapshot): pass")
    script = "import pytest, sys; pytest.main(['-q']); print(*sys.modules)"
    words = command(sys.executable, "-c", script, cwd=tmp_path).stdout.split()
    assert "passed" in words
    assert {word for word in words if word.startswith(("ingot", "msgspec", "click"))} == {
        "ingot_conform",
        "ingot_conform.pytest_plugin",
        "ingot_conform.pytest_plugin.run_state",
    }
    assert not list(tmp_path.glob("__*snapshots__"))


def test_the_guide_has_every_option_and_ini_key(pytestconfig):
    guide = (ROOT / "docs/pytest.md").read_text(encoding="utf-8")
    names = [name for name in vars(pytestconfig.option) if name.startswith("ingot_")]
    assert names
    for name in names:
        assert f"`--{name.replace('_', '-')}" in guide
        assert f"`{name}`" in guide
