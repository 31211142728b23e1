"""Replies that come in pieces, and replies that never finish. No case looks at a delta."""

from corpus.drafts import Runs, case
from corpus.live.lines import fault, says
from corpus.live.models import ASKING, BERTH, absorbed, typed
from corpus.live.writing import check, live
from corpus.parts import ANSWER
from ingot_conform.suite.builder import agent, ask
from ingot_ref.io.jsonio import Json

_NOT_RETRIED = (check("stream-not-retried", "model.stream-retry"),)
_WHOLE = '{"value":[3,5]}'


def _arrives(answer: str, **reply: Json) -> Runs:
    return live(ASKING, answers=[says(answer, **reply)]).finishes(answer)


def _never_bound(type_: str, **reply: Json) -> Runs:
    script = live(typed(type_), answers=[fault(**reply)], checks=_NOT_RETRIED)
    return script.fails_at("n0", never="modelCall")


@case("model.streams")
def answer_in_single_characters_is_the_same() -> Runs:
    """Deltas are joined as they are, those that repeat and those that are blank included."""
    return _arrives("Aaa  bb\n\n00 \U0001f30a\U0001f30a.", piece=1)


@case("model.streams")
def answer_in_single_bytes_is_the_same() -> Runs:
    """A read may end within a line, or within a character."""
    return _arrives("Çeşme 港 \U0001f30a", packet=1)


@case("model.streams")
def typed_answer_is_parsed_only_when_whole() -> Runs:
    """JSON that is split within its keys, numbers and escapes gives the same record."""
    berth = BERTH | {"name": 'The "Long"\\\nQuay'}
    return live(typed("Berth"), answers=[says(berth, piece=1)]).finishes(berth)


@case("model.streams")
def number_is_not_bound_from_its_first_digits() -> Runs:
    """Each prefix of `1234` is valid JSON, and only the last is the answer."""
    return live(typed("json"), answers=[says(1234, piece=1)]).finishes(1234)


@case("model.streams")
def answer_in_several_blocks_is_read_whole() -> Runs:
    """Every text block or part of a reply counts, in order. Any white space may join them."""
    line = says([3, 5], text='{"value":[3,      5      ]}', piece=9, in_blocks=True)
    return live(typed("int[]"), answers=[line]).finishes([3, 5])


@case("model.streams")
def last_piece_may_come_with_the_finish_reason() -> Runs:
    """Text in the chunk that ends the answer is part of it."""
    return _arrives("Rocks and rivers.", ends_with_text=True)


@case("model.streams")
def stream_may_end_its_lines_with_crlf() -> Runs:
    """An event stream has either line end, even if a read falls between the two bytes."""
    return _arrives("Rocks and rivers.", framing="crlf", packet=7)


@case("model.stream-framing")
def stream_may_have_comments() -> Runs:
    """A keep-alive comment is neither text nor the end."""
    return _arrives("Rocks and rivers.", framing="comments")


@case("model.stream-framing")
def stream_may_have_no_space_after_the_colon() -> Runs:
    """The space after `data:` is optional in an event stream."""
    return _arrives("Rocks and rivers.", framing="no-space")


@case("model.streams")
def answer_that_looks_like_the_stream_is_text() -> Runs:
    """An answer may hold the end marker, a field, an event, or a line separator of Unicode."""
    return _arrives('[DONE]\n\ndata: [DONE]\n{"event":"runFinished"}\n\u2028\x85"error" and on')


@case("model.streams")
def long_line_of_a_stream_is_read_whole() -> Runs:
    """One delta of 70,000 characters is more than a common line buffer holds."""
    answer = "Salt. " * 11_700
    return _arrives(answer, piece=len(answer))


@case("model.streams")
def recording_does_not_show_how_an_answer_was_split() -> Runs:
    """One answer in one piece and in many gives the same cassette."""
    whole, split = ([says("Rocks and rivers.", piece=size)] for size in (100, 1))
    checks = [check("same-recording", "model.streams")]
    first = live(ASKING, answers=whole, records=True).finishes("Rocks and rivers.")
    again = live(ASKING, answers=split, records=True, checks=checks)
    return first + again.finishes("Rocks and rivers.")


@case("model.partial")
def prose_cut_at_the_ceiling_is_no_answer() -> Runs:
    """An answer that reaches the cap fails the run, and is neither bound nor continued."""
    return _never_bound("text", text="Because of rocks.", finish="length")


@case("model.partial")
def valid_json_cut_at_the_ceiling_is_no_answer() -> Runs:
    """JSON that closes and validates is still no answer if the model was cut off."""
    return _never_bound("int[]", text=_WHOLE, finish="length")


@case("model.partial")
def cut_is_seen_in_a_chunk_that_has_text() -> Runs:
    """The finish reason counts when it comes with the last piece."""
    return _never_bound("text", text="Because of rocks.", finish="length", ends_with_text=True)


@case("model.partial")
def prose_stream_that_just_closes_is_no_answer() -> Runs:
    """A reply that ends cleanly with no finish reason has not finished."""
    return _never_bound("text", text="Because of rocks.", breaks="before-finish")


@case("model.partial")
def valid_json_in_a_stream_that_just_closes_is_no_answer() -> Runs:
    """That the text so far validates does not show that the model had finished."""
    return _never_bound("int[]", text=_WHOLE, breaks="before-finish")


@case("model.partial")
def stream_cut_inside_a_chunk_fails_the_run() -> Runs:
    """A connection that breaks in the middle of a chunk gives `runFailed`, and no crash."""
    return _never_bound("int[]", text=_WHOLE, breaks="inside-chunk")


@case("model.partial", "model.stream-retry")
def stream_cut_inside_a_chunk_is_a_failed_attempt() -> Runs:
    """A reply that is cut in the middle of a chunk binds nothing, and the fallback is taken."""
    return absorbed(fault(text="Because of rocks", breaks="inside-chunk"), checks=_NOT_RETRIED)


@case("model.partial")
def text_before_a_filter_is_no_answer() -> Runs:
    """An answer that the service's filter stops has not finished."""
    return _never_bound("text", text="Because of rocks.", finish="filter")


@case("model.partial")
def discarded_text_does_not_reach_the_next_answer() -> Runs:
    """What a failed attempt had delivered is not in the value or the usage of the next call."""
    flow = ask("First?", fallback="Unknown."), ask("Second?", into="answer"), ANSWER
    answers = [fault(text="Half of o", breaks="before-finish"), "Two."]
    return live(agent(*flow), answers=answers).finishes("Two.", usage=(10, 5))


@case("model.stream-retry")
def stream_is_not_retried_after_one_delta() -> Runs:
    """One character is enough: the call is not asked again."""
    return _never_bound("text", text="B", breaks="inside-chunk")


@case("model.stream-retry")
def stream_is_not_retried_after_an_error_within_it() -> Runs:
    """An error that would be retried as a status is not, once text has come before it."""
    return _never_bound("text", text="Because", error="Overloaded")


@case("model.stream-retry")
def ill_typed_stream_is_not_asked_again() -> Runs:
    """A streamed answer that does not validate has been delivered, so there is no second try."""
    return _never_bound("int", text='{"value":"deep"}')
