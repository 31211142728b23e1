"""The Node skeleton that the guide starts from, on the whole corpus, replayed and live."""

import json
import shlex
import shutil

import pytest
from support import ROOT, command, conform, needs

pytestmark = [pytest.mark.slow, needs("node")]
ADAPTER = ROOT / "tools" / "adapters" / "node" / "adapter.mjs"
BACKEND = "--backend", shlex.join(["node", str(ADAPTER)])


def cases(*flags):
    return {
        case["case"]: case
        for case in json.loads(conform(*BACKEND, "--json", *flags).stdout)["cases"]
    }


@pytest.fixture(scope="module")
def results():
    return cases("--worker", "--live")


def test_it_passes_what_a_straight_flow_of_model_calls_can(results):
    first = ("models/prose", "templates/", "digests/request-", "artifacts/json-")
    first += tuple(f"live-wire/{name}" for name in first)
    first += ("live-models/prompt-", "live-models/cap-is-", "live-models/key-in-a-rejection-")
    assert {case["verdict"] for name, case in results.items() if name.startswith(first)} == {"pass"}


def test_it_declines_or_refuses_by_name_all_that_it_does_not_pass(results):
    verdicts = {case["verdict"] for case in results.values()}
    assert verdicts == {"pass", "fail", "unsupported", "advice"}
    failed = [case for case in results.values() if case["verdict"] in ("fail", "advice")]
    unexplained = [c for c in failed if "does not implement" not in str(c.get("backendSaid"))]
    assert [(case["case"], case["findings"]) for case in unexplained] == []


def test_a_process_for_each_case_gives_the_verdicts_of_a_worker(results):
    one_of_each = {case["verdict"]: name for name, case in results.items()}
    alone = cases("--live", *(f"--case={name}" for name in one_of_each.values()))
    assert {case["verdict"]: name for name, case in alone.items()} == one_of_each


def test_it_refuses_another_contract(tmp_path):
    (tmp_path / "request.json").write_text('{"conformance": "0.2"}')
    refused = command("node", ADAPTER, tmp_path / "request.json")
    assert (refused.returncode, refused.stderr) == (
        2,
        "error: the contract 0.2 is not implemented\n",
    )


@pytest.mark.parametrize(
    ("old", "new", "case", "advice"),
    [
        ("say({ hashed", "parts.push(''); ({ x", "models/prose", "To learn which byte of a digest"),
        ('!== "0")', '=== "")', "startup/*major*", "the run starts where it should be refused"),
    ],
)
def test_a_mistake_in_it_is_explained(tmp_path, old, new, case, advice):
    copy = shutil.copytree(ADAPTER.parent, tmp_path / "node")
    source = (copy / "runtime.mjs").read_text(encoding="utf-8")
    (copy / "runtime.mjs").write_text(source.replace(old, new), encoding="utf-8")
    assert advice in conform("--backend", "node adapter.mjs", "--case", case, cwd=copy).stdout
