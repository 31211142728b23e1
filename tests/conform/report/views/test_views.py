"""JUnit XML and Markdown, read back by parsers of those formats."""

import json
import os
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

from markdown_it import MarkdownIt
from msgspec.structs import replace
from preloaded import conform

from ingot_conform.judge.results import CaseResult
from ingot_conform.report.groups import by_blame
from ingot_conform.report.scores import STANDINGS
from ingot_conform.report.views.standings import MEANINGS
from ingot_conform.suite.selection import find_cases
from ingot_ref.io import jsonio


def outcomes(xml):
    tests = ElementTree.fromstring(xml.encode()).iter("testcase")
    return {(t.get("classname"), t.get("name")): [child.tag for child in t] for t in tests}


class Rendered(HTMLParser):
    """The tags and the text that a Markdown summary turns into."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.rows, self.prose, self.in_code = set(), [], "", False
        self.feed(MarkdownIt().enable("table").render(markdown))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.in_code |= tag == "code"
        if tag == "tr":
            self.rows.append([])

    def handle_endtag(self, tag):
        self.in_code &= tag != "code"

    def handle_data(self, data):
        self.prose += "" if self.in_code else data
        if data.strip() and self.lasttag in ("td", "th", "code") and self.rows:
            self.rows[-1].append(data)


def test_junit_has_a_test_for_each_case_and_totals_that_agree(desk):
    xml = desk.view("junit", desk.mixed()[0])
    assert outcomes(xml) == {
        ("flow", "flow/fine"): [],
        ("flow", "flow/wrong"): ["failure"],
        ("flow", "flow/wrong-too"): ["failure"],
        ("tools", "tools/crashes"): ["error"],
        ("tools", "tools/declined"): ["skipped"],
        ("tools", "tools/excused"): ["skipped"],
        ("tools", "tools/hangs"): ["error"],
    }
    root = ElementTree.fromstring(xml.encode())
    totals = [[e.get(n) for n in ("tests", "failures", "errors", "skipped")] for e in (root, *root)]
    assert totals == [[*"722", None], list("3200"), list("4022")]
    failure = root.find(".//failure")
    assert failure.get("message") == "`steps` is wrong"
    assert '+ {"steps":13}' in failure.text and "oh dear" in failure.text


def test_junit_has_only_what_the_schema_of_jenkins_allows(desk):
    # For each element: the attributes that it needs, those that it may have, and its children.
    outcome = "", "type message", ""
    rules = {
        "testsuites": ("", "name time tests failures errors", "testsuite"),
        "testsuite": ("name tests failures errors", "skipped time", "properties testcase"),
        "properties": ("", "", "property"),
        "property": ("name value", "", ""),
        "testcase": ("name", "classname time", "failure error skipped"),
        **dict.fromkeys(("failure", "error", "skipped"), outcome),
    }
    root = ElementTree.fromstring(desk.view("junit", *desk.mixed(), desk.poisoned()).encode())
    assert {element.tag for element in root.iter()} == rules.keys()
    for element in root.iter():
        needed, optional, children = (set(names.split()) for names in rules[element.tag])
        assert needed <= element.attrib.keys() <= needed | optional, element.tag
        assert {child.tag for child in element} <= children


def test_the_terminal_ends_and_markdown_begins_with_what_to_fix_first(desk):
    failures = [desk.result(f"area-{n}/x", "crash", basis="spec", known="later") for n in range(40)]
    source = desk.save("r.json", *failures, desk.result("z/new", "fail", rerun="run it again"))
    screen = desk.report(source).stdout.splitlines()[-24:]
    assert "FAIL z/new" in screen
    assert screen[screen.index("Fix first: a fail (1 case)") + 1] == "  run it again"
    assert "- **Fix first:** `a fail` (1 case)" in desk.view("markdown", source).splitlines()[:8]
    assert "Fix first in mine: a fail (1 case)" in desk.report(source, desk.mixed()[1]).stdout


def test_every_view_of_a_green_run_says_what_was_not_tested(desk):
    pinned = {"basis": "spec", "clauses": ["startup.major-version"]}
    declined = desk.result("a/b", "unsupported", lacks=["tools"], **pinned)
    source = desk.save("r.json", desk.result("a/a", **pinned), declined)
    flags = "--markdown", "m", "--html", "h", "--junit", "j"
    finished = desk.report(source, *flags)
    assert finished.returncode == 0
    beside = desk.report(source, f"other={source}").stdout
    for text in (finished.stdout, beside, *map(desk.read, "mhj")):
        assert "1 case for which the backend lacks tools (1)" in text
        for why in ("for which no case ran", "that only --live can", "that cannot be tested from"):
            assert f" rules {why}" in text


def test_every_view_of_a_green_run_with_a_baseline_says_that_nothing_is_new(desk):
    source = desk.save("r.json", desk.result("a/x", "fail", known="later"), desk.result("a/y"))
    line = "0 new failures, and 1 that the baseline lists"
    for printed in (desk.report(source).stdout, desk.report(source, f"b={source}").stdout):
        assert printed.index(line) < printed.lower().index("specs kept")
    assert f"`mine`\n\n- **{line}**\n" in desk.view("markdown", source)
    assert "0 new" not in desk.report(desk.mixed()[0]).stdout


def test_a_missing_feature_is_no_difference_between_backends(desk):
    for text in (desk.report(*desk.mixed()).stdout, desk.view("markdown", *desk.mixed())):
        assert "tools/hangs" in text and "tools/declined" not in text
        assert "Left out: 1 case on which the only difference is that a backend lacks" in text
    assert "tools/declined" in desk.report(*desk.mixed(), "--verbose").stdout


def test_a_title_can_be_read_and_is_true_of_all_its_cases(desk):
    def failure(name, verdict, cause, kind, **fields):
        details = [{"cause": cause, "message": f"all about `{name}`", "kind": kind}]
        return desk.result(name, verdict, details=details, **fields)

    goes_on = "the run goes on where it should fail: at node …: a … holds a …"
    pinned = {"clauses": ["agents.steps-left"], "basis": "spec"}
    cases = [failure(f"a/{n}", "fail", goes_on, "goes-on", size=9, **pinned) for n in range(4)]
    cases.append(failure("a/z", "crash", "the backend was killed", "no-answer", size=1, **pinned))
    results = [replace(jsonio.convert(c, CaseResult), guilty=(*pinned["clauses"],)) for c in cases]
    (group,) = by_blame(results)
    assert group.cases[0].case == "a/0"
    assert group.summary == (
        "the run goes on where it should fail (4 cases); the backend was killed (1 case)"
    )
    source = desk.save("r.json", failure("b/x", "fail", goes_on, "goes-on"))
    for text in (desk.report(source).stdout, desk.view("markdown", source)):
        assert "all about `b/x`" in text and "…" not in text
    assert 'message="all about `b/x`"' in desk.view("junit", source)


def test_every_view_says_what_blocks_a_clause_and_why_one_is_untested(desk):
    blocked, blocker, untested = "types.union", "events.fields", "tools.call"
    case = next(e.name for e in find_cases() if e.manifest.clauses[:1] == (blocked,))
    stray = [{"cause": "a stray field", "message": "a stray field", "clause": blocker}]
    failed = desk.result(case, "fail", clauses=[blocked], basis="spec", details=stray)
    declined = desk.result("a/b", "unsupported", clauses=[untested], lacks=["tools"])
    source = desk.folder / desk.save("r.json", failed, declined)
    assert f"Blocked by {blocker}: {blocked}" in desk.report(source).stdout
    for text in (desk.view("markdown", source), conform("explain", case, "--from", source).stdout):
        assert f"{blocked}: blocked by {blocker}" in text
    for text in (conform("coverage", "--from", source).stdout, desk.view("html", source)):
        text = re.sub("<.*?>|`", "", text)
        assert f"blocked by {blocker}" in text and "untested because its cases need tools" in text
    assert MEANINGS.keys() == {*STANDINGS} and MEANINGS["blocked"] in text


def test_explain_and_coverage_show_the_standings_of_a_run(desk):
    clause = "startup.major-version"
    case = next(entry.name for entry in find_cases() if clause in entry.manifest.clauses)
    shown = [{"cause": "it ran", "message": "it ran", "clause": clause}]
    failed = desk.result(case, "fail", clauses=[clause], details=shown)
    source = desk.folder / desk.save("r.json", failed)
    explained = conform("explain", case, "--from", source).stdout.partition("\nOn mine\n")[2]
    assert explained.startswith(f"  FAIL {case}\n") and f"  {clause}: broken\n" in explained
    covered = conform("coverage", "--from", source).stdout
    assert re.search(rf"^{clause} +\d+  broken ", covered, re.MULTILINE)
    assert all("Specs kept: no" in text for text in (explained, covered))
    rows = json.loads(conform("coverage", "--from", source, "--json").stdout)
    assert rows[clause]["standing"] == "broken"


def test_junit_is_red_for_whatever_fails_the_run(desk):
    declined = desk.result("a/declined", "unsupported")
    source = desk.save("r.json", declined, strict=True, stale={"a/gone": "no such case"})
    assert outcomes(desk.view("junit", source)) == {
        ("a", "a/declined"): ["failure"],
        ("stale-baseline", "a/gone"): ["failure"],
    }


def test_junit_tells_the_tests_of_two_backends_apart(desk):
    found = outcomes(desk.view("junit", *desk.mixed()))
    assert (found["mine.flow", "flow/wrong"], found["good.flow", "flow/wrong"]) == (["failure"], [])


def test_junit_stays_well_formed_whatever_a_report_holds(desk):
    root = ElementTree.fromstring(desk.view("junit", desk.poisoned()).encode())
    assert root.get("tests") == "3"
    assert "<script>window.owned=1</script>" in root.find(".//failure").text


def test_markdown_has_the_scores_and_shows_each_cause_once(desk):
    text = desk.view("markdown", *desk.mixed())
    rows = Rendered(text).rows
    assert ["passed", "1", "7"] in rows and ["known to fail", "1", "0"] in rows
    assert ["flow", "1/3", "3/3"] in rows and ["tools/crashes", "crash", "pass"] in rows
    assert "❌" in text and "tools/excused: not written yet" in text
    assert text.count('\n+     {"steps":13}') == 1
    first = "2 cases: likely <code>startup.major-version: `steps` is wrong"
    assert text.index(first) < text.index("1 case: <code>a crash")
    assert "✅" in desk.view("markdown", "good.json")


def test_markdown_keeps_other_peoples_text_in_code(desk):
    page = Rendered(desk.view("markdown", desk.poisoned(), desk.mixed()[1]))
    tables = {"table", "thead", "tbody", "tr", "th", "td"}
    assert page.tags == {"h2", "h3", "p", "pre", "code", "details", "summary", *tables} | {
        "ul",
        "li",
        "strong",
    }
    assert "owned" not in page.prose and "@team" not in page.prose
    assert page.rows[0][0].startswith(desk.hostile.partition("\n")[0])


def test_a_jobs_summary_is_added_to_and_stays_within_githubs_limit(desk):
    def failure(number):
        finding = {"cause": f"cause {number}", "message": "é" * 50_000}
        return desk.result(f"a/{number}", "fail", details=[finding])

    source = desk.save("r.json", *map(failure, range(12)))
    summary = desk.folder / "summary"
    earlier = "Built in 3 s. " * 20_000
    summary.write_text(earlier)
    desk.report(
        source, "--markdown", summary, env=os.environ | {"GITHUB_STEP_SUMMARY": str(summary)}
    )
    text = desk.read("summary")
    assert 900_000 < summary.stat().st_size <= 2**20
    assert text.startswith(f"{earlier}\n") and "| failed | 12 |" in text
    assert text.count("<details") == text.count("</details>") and "is left out" in text


def test_explain_shows_settings_apart_from_inputs_and_what_must_be_said():
    assert "names `other-1`" in conform("explain", "cost/no-prices-is-said").stdout
    second = conform("explain", "resumption/inputs-are-carried").stdout.partition(", in then-1/\n")
    assert second[2].startswith("\nSettings\n  resume = true\n")


def test_failures_that_may_break_no_spec_are_counted_beside_those_that_do(desk):
    digest = [{"cause": "a digest has a surplus part", "message": "part 5", "kind": "digest"}]
    cases = [
        desk.result("a/breach", "fail", basis="spec"),
        desk.result("a/digest", "fail", basis="spec", details=digest),
    ]
    text = desk.report(desk.save("run.json", *cases)).stdout
    assert "no (broken in 1 of 2 cases; 1 more failed, but may not break a spec)" in text
