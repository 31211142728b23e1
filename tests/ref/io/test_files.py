import sys

import pytest

from ingot_ref.errors import FormatError
from ingot_ref.io import files


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    path = tmp_path / "memory.json"
    path.touch(mode=0o600)
    files.write_atomically(path, b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_write_that_fails_names_the_file_and_leaves_no_draft(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(FormatError, match="taken: "):
        files.write_atomically(tmp_path / "taken", b"new")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
