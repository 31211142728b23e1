"""From a clause to its code and its spec, and back."""

import json
import re

from support import ROOT, command

from ingot_conform.suite.citations import cited_lines, url_of
from ingot_conform.suite.clauses import register

NOT_IMPLEMENTED = {
    "startup.canonical-encoding",  # These three bind a compiler.
    "startup.source-spans",
    "startup.stamped-version",
    "model.contained",  # The reference has no container.
    "policy.values-enforced",  # It makes no such claim.
    "consult.cannot-ask",  # It can ask.
}


def test_every_implemented_clause_is_cited_and_every_citation_is_a_clause():
    assert cited_lines().keys() == register().keys() - NOT_IMPLEMENTED


def test_every_spec_clause_links_to_its_section():
    unlinked = [id_ for id_, one in register().items() if one.basis == "spec" and not url_of(one)]
    assert unlinked == []
    assert url_of(register()["fallback.event"]).startswith(
        "https://github.com/mathissdupont/ingot/blob/v0.9.0/specs/runtime/v0.7.md#22-"
    )


def test_explain_leads_from_a_case_to_the_spec_and_to_the_line():
    clause = json.loads(command("ingot-conform", "coverage", "--json").stdout)["fallback.taken"]
    shown = command("ingot-conform", "explain", clause["cases"][0]).stdout
    assert f"spec: {clause['url']}" in shown
    assert f"code: {clause['code'][0]}" in shown
    path, number = re.fullmatch(r"(.*):(\d+)", clause["code"][0]).groups()
    assert "node.fallback" in (ROOT / path).read_text("utf-8").split("\n")[int(number) - 1]
