"""A live run whose answers go to a journal as they come, and to a cassette however it ends."""

from collections.abc import Callable, Mapping

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import FormatError, InvalidInput, RunError
from ingot_ref.formats.cassette import Cassette
from ingot_ref.hosts.recording import Recorder
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.interpreter import RunReport
from ingot_ref.interpreter.protocols import EventSink
from ingot_ref.project.storage.cassette_file import CassetteFile, RunEnding
from ingot_ref.project.storage.journal import Journal, count_answers
from ingot_ref.project.storage.transcript_file import keep_transcript


def run_recorded(
    recorder: Recorder,
    agents: Mapping[str, AgentIr],
    sink: EventSink,
    file: CassetteFile,
    journal: Journal,
    keys: Redactor,
    say: Callable[[str], None],
) -> RunReport:
    """Run `recorder`, and save its cassette and transcript however the run ends."""

    def keep(cassette: Cassette, ending: RunEnding) -> None:
        everything = journal.cassette()
        is_kept = file.keep(cassette, ending)
        keep_transcript(file, cassette, recorder, agents, keys, say)
        if is_kept and count_answers(everything) > count_answers(cassette):
            try:
                path = file.keep_beside(everything, "ahead")
                say(f"note: some answers were fetched and never used; {path} holds them too")
            except FormatError:
                is_kept = False
        journal.close(is_needed=not is_kept or file.is_lost)  # A temporary folder may be emptied.
        if not is_kept and journal.path.exists():
            which = "that there was room for " if journal.fault else ""
            shown = file.shown(journal.path)
            say(f"note: the answers {which}are in {shown}, which --cassette replays")

    try:
        journal.begin(recorder.cassette())
    except FormatError as error:
        raise InvalidInput(f"an input is {error}") from None
    try:
        report = recorder.run(agents=agents, sink=sink)
    except RunError:
        if recorder.has_started:
            keep(recorder.cassette(), "failed")
        file.is_lost = file.is_lost or journal.fault is not None
        raise
    except BaseException:
        if recorder.has_started:
            keep(journal.cassette(), "failed")
        raise
    keep(recorder.cassette(), "stopped" if report.resumption else "finished")
    if recorder.provider.lost:
        say(
            "warning: a cassette cannot hold a failed `ask<json>` call, so only `ingot-ref test` "
            "and `mend`, which read the transcript, can replay past it"
        )
    return report
