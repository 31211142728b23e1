"""Writing a new recording's transcript. It is made from a replay, so that `test` gets the same
text.
"""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress

from ingot_ref.document.ir import AgentIr
from ingot_ref.errors import FormatError
from ingot_ref.formats import transcript
from ingot_ref.formats.cassette import Cassette
from ingot_ref.hosts.recording import Recorder
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.hosts.replay import replay
from ingot_ref.interpreter import RunOptions
from ingot_ref.project.storage.cassette_file import CassetteFile
from ingot_ref.project.transcripts.conditions import Conditions, conditions_of, fields_read
from ingot_ref.project.transcripts.first_narrator import FirstNarrator


def keep_transcript(
    file: CassetteFile,
    cassette: Cassette,
    recorder: Recorder,
    agents: Mapping[str, AgentIr],
    keys: Redactor,
    say: Callable[[str], None],
) -> None:
    """Write the transcript of the recording that `file` has just kept."""
    if file.kept is None:
        return
    ir, options = recorder.ir, recorder.options
    stored = options.memory
    if file.half:  # A replay starts where the first half did.
        with suppress(FormatError):
            stored = conditions_of(file.half).memory
    read = fields_read(ir)
    memory = {name: value for name, value in stored.items() if name in read}
    conditions = Conditions(memory, options.max_steps)
    narrator = FirstNarrator(conditions, keys.value, cassette, recorder.denied_gate)
    replayed = RunOptions(inputs=cassette.inputs, prices=options.prices)
    replay(ir, cassette, replayed, agents=agents, runner=narrator.run)
    try:
        transcript.save_transcript(file.kept, narrator.text)
    except FormatError as error:
        say(f"error: {error}")
        file.is_lost = True
    if file.half and not file.half.exists():
        with suppress(OSError):
            os.unlink(transcript.path_for(file.half))
