import io
import os
import sys
import tracemalloc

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


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_stays_a_link_and_its_target_is_replaced(tmp_path, exists):
    target, link = tmp_path / "elsewhere/real", tmp_path / "link"
    if exists:
        files.write_atomically(target, b"old")
    (tmp_path / "between").symlink_to("elsewhere/real")
    link.symlink_to("between")
    files.write_atomically(link, b"new")
    assert link.is_symlink()
    assert target.read_bytes() == b"new"


def test_a_loop_of_links_is_refused(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(FormatError, match="loop: Too many levels"):
        files.write_atomically(tmp_path / "loop", b"new")


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        files.write_atomically(pipe, b"new")
        assert reader.read() == b"new"
    assert pipe.is_fifo()


def test_a_folder_is_created_whole_or_not_at_all(tmp_path):
    with pytest.raises(FormatError, match="new: "):
        files.create_folder(tmp_path / "new", {"a": b"1", "a/b": b"2"})
    assert list(tmp_path.iterdir()) == []
    files.create_folder(tmp_path / "new", {"a/b": b"2"})
    with pytest.raises(FormatError, match="new: "):
        files.create_folder(tmp_path / "new", {"a/b": b"3"})
    assert (tmp_path / "new/a/b").read_bytes() == b"2"


@pytest.mark.parametrize("length", [2**20 - 1, 2**20, 2**21 - 1, 2**21 + 5])
def test_a_long_line_is_read_whole(length):
    line = b"x" * length
    found = files.numbered_lines(io.BytesIO(line + b"\n" + line))
    assert list(found) == [(1, line), (2, line)]


def test_a_line_past_the_limit_is_refused_in_little_more_memory_than_that(tmp_path, monkeypatch):
    monkeypatch.setattr(files.limits, "FILE_BYTES", 2**24)
    with open(tmp_path / "big.jsonl", "w+b") as file:
        file.truncate(2**25)
        tracemalloc.start()
        try:
            with pytest.raises(FormatError, match="line 1 is longer than 16 MiB"):
                list(files.numbered_lines(file))
            assert tracemalloc.get_traced_memory()[1] < 1.5 * 2**24
        finally:
            tracemalloc.stop()
