"""Whole agents, as Ingot's compiler wrote them from the sources in `programs/`."""

from corpus.drafts import Runs, Script, case, run
from corpus.parts import compiled
from ingot_conform.suite.builder import ToolFailure
from ingot_conform.suite.builder.flows import Object
from ingot_ref.errors import ApprovalDenied, BudgetExceeded, VerificationFailed
from ingot_ref.io.jsonio import Json

_TICKET = {"ticket": "Exports time out since Monday.\nWe are stuck.", "email": "ops@example.org"}
_TAGS = {"previous": "v1.1", "tag": "v1.2"}
_COMMITS = [["Fix the export timeout", "Add CSV output"], {"path": "notes/v1.2.md"}, "release 12"]
_TRIP = {"region": "Galicia", "days": 5}
_ROUTE = [{"nights": 2, "town": "Vigo"}, {"nights": 2, "town": "Lugo"}]
_FINDINGS = {"findings": ["Tides lag the moon.", "The lag varies by port."]}


def _review(score: float) -> Object:
    return {"advice": "Cut it down.", "score": score}


def _releasing(**options: Json) -> Script:
    return run(compiled("Release"), inputs=_TAGS, answers=["# v1.2\n"], results=_COMMITS, **options)


def _watching(entry: str, *answers: str, **options: Json) -> Script:
    inputs = {"feed": "harbour"}
    return run(compiled("Watch"), inputs=inputs, results=[entry], answers=answers, **options)


@case("templates.rendering", "digests.not-context", "flow.branch", "tools.call", "model.typed")
def triage_looks_up_the_account() -> Runs:
    """A severe ticket is rated, the customer is looked up, and the reply uses both."""
    answers = [{"area": "exports", "needs_account": True, "severity": 3}, "We are on it.\n"]
    script = run(
        compiled("Triage"), inputs=_TICKET, answers=answers, results=[{"plan": "team", "seats": 12}]
    )
    return script.writes({"reply": "We are on it.\n"}, events="branchTaken then", steps=3)


@case("digests.not-context", "flow.branch", "values.logic")
def triage_points_to_the_guide() -> Runs:
    """A mild ticket is answered with no tool call."""
    answers = [{"area": "exports", "needs_account": True, "severity": 2}, "See the guide."]
    script = run(compiled("Triage"), inputs=_TICKET, answers=answers)
    return script.writes({"reply": "See the guide."}, never="toolCall", steps=2)


@case("fallback.in-fan-out", "verify.outcome", "verify.not-performed", "cassettes.independent")
def survey_survives_partial_data() -> Runs:
    """One search fails and one summary is unusable, and the survey is still written."""
    answers = [["history", "models", "ports"], "Old.", "None found.", 404, "# Tides\n"]
    # A paper would be hashed with its keys in order, which no spec asks for.
    results: list[Json | ToolFailure] = [[], ToolFailure("the index timed out"), []]
    script = run(compiled("Survey"), inputs={"topic": "tides"}, answers=answers, results=results)
    events = "fallbackTaken tool, fallbackTaken model, verified passed, verified notPerformed"
    return script.writes({"survey": "# Tides\n"}, events=events, steps=8, usage=(40, 20))


@case("budgets.in-fan-out")
def survey_outruns_its_budget() -> Runs:
    """A model that lists too many angles spends the budget, and no fallback hides that."""
    answers = [list("abcde"), *["Noted."] * 5, "# Tides\n"]
    script = run(compiled("Survey"), inputs={"topic": "tides"}, answers=answers, results=[[]] * 5)
    return script.fails(BudgetExceeded, "n2", never="fallbackTaken")


@case("templates.rendering", "flow.loop-guard", "state.read-write")
def revise_until_good_enough() -> Runs:
    """A draft is rewritten until its score reaches the mark, before the loop's bound."""
    answers = ["Draft 0.", "Draft 1.", _review(0.5), "Draft 2.", _review(0.8)]
    script = run(compiled("Revise"), inputs=_FINDINGS, answers=answers)
    return script.writes(
        {"abstract": "Draft 2."}, events="loopIteration 1, loopIteration 2", steps=5
    )


@case("templates.rendering", "flow.loop-bound", "verify.ends-run")
def revise_gives_up() -> Runs:
    """Three rounds use every step and fall short, and the check keeps the draft back."""
    answers = ["Draft 0.", *["Again.", _review(0.75)] * 3]
    script = run(compiled("Revise"), inputs=_FINDINGS, answers=answers)
    return script.fails(VerificationFailed, "n17", "GoodEnough", never="emitted")


@case("approvals.never-default", "tools.binary", "flow.checkpoint")
def release_waits_for_approval() -> Runs:
    """The notes are written and saved, and with nobody to approve they are not published."""
    events = "toolCall mcp:git.log, toolCall mcp:files.write, approvalDecided false"
    return _releasing().fails(ApprovalDenied, "n6", events=events)


@case("approvals.granted", "tools.binary", "policy.secrets")
def release_is_published() -> Runs:
    """Once approved, the saved notes go to the forge."""
    script = _releasing(approvals=(True,))
    return script.writes({"receipt": "Published v1.2 as release 12."}, steps=4)


@case("templates.rendering", "consult.asked", "consult.choices")
def itinerary_is_slowed_down() -> Runs:
    """The traveller's first answer leads to a second question, and that to the plan."""
    answers, replies = [_ROUTE, "# Five days in Lugo"], ["too fast", "Lugo"]
    script = run(compiled("Itinerary"), inputs=_TRIP, answers=answers, replies=replies)
    return script.writes({"plan": "# Five days in Lugo"}, steps=4)


@case("templates.rendering", "resumption.concatenates", "consult.asked")
def itinerary_is_resumed() -> Runs:
    """The run stops once the route has been shown, and writes it up later."""
    script = {"answers": [_ROUTE, "# Vigo and Lugo"], "replies": ["good"]}
    first = run(compiled("Itinerary"), inputs=_TRIP, stop_at="route-shown", **script)
    return first.stops("n2") + first.resumed().writes({"plan": "# Vigo and Lugo"}, steps=3)


@case("templates.rendering", "memory.initial", "memory.write")
def watch_runs_for_the_first_time() -> Runs:
    """With nothing remembered, the newest entry is news."""
    return _watching("Fog warning", "Fog is coming.").writes({"bulletin": "Fog is coming."})


@case("templates.rendering", "memory.supplied", "memory.reported")
def watch_remembers() -> Runs:
    """A second run finds the entry that the first one stored, and asks no model."""
    stored = {"checks": 1, "newest": "Fog warning"}
    first = _watching("Fog warning", "Fog is coming.", memory={})
    second = _watching("Fog warning", recorded={"memory": stored})
    return first.writes({"bulletin": "Fog is coming."}, memory=stored) + second.writes(
        {"bulletin": "No news after 2 checks."}, memory=stored | {"checks": 2}
    )


@case("agents.call", "agents.own-budget", "agents.usage", "flow.map")
def newsroom_delegates_each_story() -> Runs:
    """An editor fans out to a reporter with its own tool, policy and budget."""
    script = run(
        compiled("Editor"),
        agents=[compiled("Reporter")],
        inputs={"slugs": ["storm", "regatta"]},
        results=["A storm hit the coast.", "The regatta was won."],
        answers=["Storm hits.", "Regatta won.", "# Today"],
    )
    return script.writes({"page": "# Today"}, usage=(30, 15))


@case("templates.json", "json.key-order", "flow.map-result", "values.arithmetic")
def stocktake_counts_every_shelf() -> Runs:
    """Nested fan-outs, one of them empty, feed a check that inlines a helper function."""
    shelves = [{"name": "A", "items": ["rope", "tar"]}, {"name": "B", "items": []}]
    inputs = {"shelves": shelves, "books": {"sold": 4, "opening": 12}}
    answers = [{"opening": 12, "sold": 4, "counted": 7}, {"short": 1, "ok": True}]
    script = run(compiled("Stocktake"), inputs=inputs, results=[5, 2], answers=answers)
    return script.writes({"summary": {"ok": True, "short": 1}}, events="verified passed", steps=4)
