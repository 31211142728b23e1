"""The rules of Windows, tried on any system. tests/windows puts them to cmd.exe."""

import random
import subprocess

import pytest
from ref.agents import write
from support import ROOT

from ingot_ref.io import files, shell


@pytest.fixture(autouse=True)
def as_on_windows(monkeypatch):
    monkeypatch.setattr(shell, "IS_WINDOWS", True)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (r"C:\Users\O'Neill\run.exe it's", [r"C:\Users\O'Neill\run.exe", "it's"]),
        (r'"C:\a b\c.exe" \\host\share\ x', [r"C:\a b\c.exe", "\\\\host\\share\\", "x"]),
        (r"""python 'C:\a b.py' 'O'"'"'Neill'""", ["python", r"C:\a b.py", "O'Neill"]),
        (r'a --to="b c" "" "d\"e" "f""g" "h\\"', ["a", "--to=b c", "", 'd"e', 'f"g', "h\\"]),
    ],
)
def test_a_command_is_split(command, words):
    assert shell.split(command) == words


def test_an_open_quote_is_refused():
    with pytest.raises(ValueError, match="closing"):
        shell.split(r'run "C:\folder\"')


def test_any_words_come_back_from_a_command():
    chance = random.Random(0)
    for _ in range(2000):
        words = ["".join(chance.choices('a \\"&', k=chance.randrange(6))) for _ in range(3)]
        assert shell.split(shell.join(words)) == words
        assert shell.split(subprocess.list2cmdline(words)) == words
        assert "&" not in "".join(shell.join(words).split('"')[::2])  # What cmd.exe would obey.


def test_cmd_expands_no_variable():
    assert shell.join([r"a\b.json", "%OS% x", "a*"]) == r'a\b.json ^%"OS"^%" x" "a*"'
    assert shell.in_folder(r"D:\a b", "run") == r'cd /d "D:\a b" && run'
    assert shell.batch_file("D:\\", ["run", "%OS%"]).endswith(b'cd /d D:\\ && run "%%OS%%"\r\n')
    assert b"chcp 65001 >nul\r\ncd /d" in shell.batch_file("D:\\é", ["run"])


def test_a_program_in_a_folder_needs_no_ending(monkeypatch, tmp_path):
    monkeypatch.setenv("PATHEXT", ".EXE;.CMD;")
    for name in ("bin/npx", "bin/npx.cmd", "bin/a.py"):
        write(name, "").chmod(0o755)
    for name in ("bin/npx", "bin/npx.cmd"):
        assert shell.find_program(name) == str(tmp_path / "bin/npx.cmd")
    assert shell.find_program("bin/a.py") is None


def test_the_names_that_no_file_can_have():
    assert not any(map(files.is_name_on_windows, ["nul", "Con.md", "com1.a.b", "a?", "a.", "a\n"]))
    assert all(map(files.is_name_on_windows, ["null.md", "a.con", "com10", "é.json"]))


def test_every_file_that_we_ship_can_be_on_windows():
    paths = [p for top in ("cassettes", "conformance/cases") for p in (ROOT / top).rglob("*")]
    assert all(files.is_name_on_windows(path.name) for path in paths)
    assert len({str(path).casefold() for path in paths}) == len(paths)
    # Of the 260 characters of a path, this leaves 120 for site-packages.
    assert max(len(f"ingot_conform/data/{path.relative_to(ROOT)}") for path in paths) <= 140
