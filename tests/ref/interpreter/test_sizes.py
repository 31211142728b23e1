"""The limit on values, in the 1 GiB of address space for which it is stated."""

import json
import resource
import sys

import pytest
from support import ingot_ref

from ingot_conform.suite import builder as b
from ingot_ref import limits
from ingot_ref.errors import LimitExceeded
from ingot_ref.interpreter import sizes
from ingot_ref.io import jsonio

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps address space")
CAPPED = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))}
X = b.ref("x")


def repeat(times, grow):
    return b.loop(times, b.read("x", into="x"), b.write("x", grow))


def text_of(start, doublings):
    return b.write("x", start), repeat(doublings, b.text(X, X))


GROWING = {
    "indentation": ([b.write("x", 1), repeat(17, b.items(X, X)), repeat(100, b.items(X))], 1),
    "keys": ([b.write("x", {"k" * 9999: 1}), repeat(20, b.items(X, X))], 1),
    "wide-characters": (text_of("\U0001f600", 60), 1),
    "escapes": (text_of("\x01", 24), 1),
    "the-widest-text-that-fits": (text_of("\U0001f600" + "x" * 1019, 15), 0),
}


@pytest.mark.parametrize(("steps", "code"), GROWING.values(), ids=GROWING)
def test_a_value_is_printed_or_refused_by_name(tmp_path, steps, code):
    document = b.agent(*steps, b.read("x", into="x"), b.emit("out", X, "json"), state={"x": "json"})
    (tmp_path / "a.ir.json").write_bytes(jsonio.compact(document))
    cassette = {"cassetteVersion": "0.3", "agent": document["agent"], "interactions": []}
    (tmp_path / "c.json").write_text(json.dumps(cassette))
    flags = "--cassette", "c.json", "--out-dir", "out", "--no-history"
    result = ingot_ref("run", "a.ir.json", *flags, cwd=tmp_path, **CAPPED)
    assert (result.returncode, "a value has grown past" in result.stderr) == (code, code == 1)


@pytest.mark.parametrize(
    "value", [[[[]]], [1.5e300, None, "é\n\x01"], [{"k\t": [{"": "\U0001f600"}], "n": {}}] * 3]
)
def test_a_list_is_never_measured_as_smaller_than_it_prints(monkeypatch, value):
    monkeypatch.setattr(limits, "VALUE_SIZE", len(jsonio.pretty(value)) - 1)
    with pytest.raises(LimitExceeded):
        sizes.checked_list(value)
    monkeypatch.setattr(limits, "VALUE_SIZE", 2 * len(jsonio.pretty(value)))
    assert sizes.checked_list(value) is value
