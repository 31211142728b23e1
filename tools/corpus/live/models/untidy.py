"""What real services send besides the answer. No spec mentions it, so these cases are advice."""

from corpus.drafts import Runs, case
from corpus.live.lines import Line, fault, says
from corpus.live.models import ASKING, typed
from corpus.live.writing import check, live
from corpus.parts import dollars, price
from ingot_ref.io.jsonio import Json
from ingot_ref.usage import Usage

_THINKING = 'The user asks about salt. Perhaps {"value":1} will do.'
_VERDICT = "Do NOT sail."


def _arrives(answer: str, **reply: Json) -> Runs:
    return live(ASKING, answers=[says(answer, **reply)]).finishes(answer)


def _counted_once(line: Line) -> Runs:
    """`line` uses 405 tokens. To leave out 200 of them, or to count them twice, changes a run."""
    too_few, enough = (live(ASKING | {"budget": {"tokens": n}}, answers=[line]) for n in (300, 500))
    return too_few.fails_at("n0") + enough.finishes(line.value)


@case("model.reasoning")
def reasoning_is_no_part_of_prose() -> Runs:
    """A thinking block before the text is neither the answer nor its beginning."""
    return _arrives("Rocks.", thinking=_THINKING)


@case("model.reasoning")
def reasoning_is_no_part_of_a_typed_answer() -> Runs:
    """A thinking block is not parsed, even if it holds JSON of the right shape."""
    return live(typed("int"), answers=[says(7, thinking=_THINKING)]).finishes(7)


@case("model.reasoning-tokens")
def reasoning_tokens_are_output() -> Runs:
    """Reasoning is billed, so it counts once, whether it is reported within the output or apart."""
    return _counted_once(says("Rocks.", usage=Usage(200, 205), thinking_tokens=200))


@case("model.cached-tokens")
def cached_tokens_are_input() -> Runs:
    """Cached tokens count once, whether they are reported within the input or beside it."""
    return _counted_once(says("Rocks.", usage=Usage(400, 5, 200)))


@case("model.other-content")
def other_kinds_of_content_are_passed_over() -> Runs:
    """A sealed block, a search, some code or a chunk with no choice adds nothing to the text."""
    return _arrives("Rocks.", other_content=True)


@case("model.chunk-ids")
def chunk_with_another_id_is_not_dropped() -> Runs:
    """Some gateways give each chunk its own id, and a lost chunk can reverse an answer."""
    line = says(_VERDICT, piece=3, changes_id=True)
    return live(ASKING, answers=[line], dialect="openai").finishes(_VERDICT)


@case("model.rare-endings")
def answer_with_a_rare_ending_is_not_bound() -> Runs:
    """A full context window or a fault of the service ends an answer that has not finished."""
    line = fault(text="Do", finish="other")
    return live(ASKING, answers=[line]).fails_at("n0", never="modelCall")


@case("cost.unpriced-why")
def price_in_another_currency_is_given_as_the_reason() -> Runs:
    """A run that could not enforce its budget says that the model's price is in other money."""
    checks = [check("says", "cost.unpriced-why", words=["stub-1", ["eur", "currenc"]])]
    prices = (price("1", currency="eur"),)
    document = ASKING | {"budget": dollars("1")}
    script = live(document, answers=["Rocks."], prices=prices, dialect="any", checks=checks)
    return script.finishes("Rocks.", unpriced=("stub-1",))
