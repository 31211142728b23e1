"""`ingot-conform diff` on cassettes and run ids."""

import json
import shutil

import pytest
from click.testing import CliRunner
from support import SAMPLES, conform

from ingot_conform.cli import diff

HARBOUR = SAMPLES / "harbour/cassette.json"


@pytest.fixture
def against(tmp_path):
    def against(change):
        cassette = json.loads(HARBOUR.read_text())
        change(cassette)
        saved = json.dumps(cassette, sort_keys=True, indent=1).replace("\n", "\r\n")
        (tmp_path / "b.json").write_text(saved, encoding="utf-8-sig")
        result = CliRunner().invoke(diff.command, [str(HARBOUR), str(tmp_path / "b.json")])
        return result.exit_code, result.output.splitlines()

    return against


def test_the_layout_of_a_cassette_is_no_difference(against):
    same = "the same inputs, 2 model calls, 3 tool calls and 1 question"
    assert against(lambda cassette: None) == (0, [same])


def test_every_change_is_shown(against):
    def change(cassette):
        cassette["inputs"]["ports"][0] = "Hull"
        cassette["interactions"][0]["value"]["wind"] = 99.5
        cassette["interactions"][1]["usage"]["outputTokens"] = 7
        cassette["interactions"][1]["requestDigest"] = "0" * 64
        cassette["consultations"][0]["answer"] = "formal"

    code, lines = against(change)
    assert code == 1
    assert [line.rpartition("): ")[2] for line in lines if not line.startswith(" ")] == [
        "the input `ports` changed",
        "the answer changed",
        "the request changed",
        "the usage went from 120 in (20 cached) and 30 out to 120 in (20 cached) and 7 out",
        "the answer changed",
        "the total usage went from 240 in (40 cached) and 60 out to 240 in (40 cached) and 37 out",
    ]
    assert {'  +   "Hull",', '  +   "wind": 99.5', "  - plain", "  + formal"} <= set(lines)


def test_a_new_row_among_rekeyed_ones_is_one_difference(against):
    def change(cassette):
        for row in cassette["interactions"]:
            row |= {"node": row["node"] + "0", "requestDigest": row["requestDigest"][::-1]}
        cassette["interactions"].insert(0, cassette["interactions"][1] | {"value": "new"})
        cassette["interactions"][0]["requestDigest"] = "1" * 64

    _, (first, value, *moved, _total) = against(change)
    assert (first.endswith("is new"), value) == (True, "  + new")
    assert [line.endswith("the request may have changed too") for line in moved] == [True, True]


def test_a_run_is_found_by_its_id_and_each_difference_is_shown(tmp_path):
    runs = tmp_path / "target/ingot/runs"
    runs.mkdir(parents=True)
    call = '{"event":"modelCall","node":"n%d","usage":{"inputTokens":%d,"outputTokens":1}}\n'
    for name, tokens in ("1-1", 5), ("2-1", 6):
        (runs / f"{name}.jsonl").write_text("".join(call % (n, tokens) for n in range(8)))
    result = conform("diff", "1-1", "2-1", "--json", cwd=tmp_path)
    *events, total = json.loads(result.stdout)["findings"]
    assert [finding["place"]["node"] for finding in events] == [f"n{n}" for n in range(8)]
    assert total["message"].endswith("from 40 in and 8 out to 48 in and 8 out")

    shutil.copy(HARBOUR, tmp_path)
    mixed = conform("diff", "1-1", "cassette.json", cwd=tmp_path)
    assert (mixed.returncode, "cassette.json is a cassette" in mixed.stderr) == (2, True)
