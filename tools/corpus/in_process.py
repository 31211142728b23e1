"""Judging the reference on a case without starting a process, for coverage and mutation runs."""

from ingot_conform.backend.observation import Observation
from ingot_conform.backend.process import Ending
from ingot_conform.backend.transcript import Transcript
from ingot_conform.judge.verdict import judge
from ingot_conform.oracle import reference
from ingot_conform.suite.case import Case, Run
from ingot_ref.formats.contract import HandBack
from ingot_ref.io import jsonio


def passes(case: Case) -> bool:
    """The runner's own verdict, so a behaviour that the case accepts as a choice passes."""
    first_half: list[bytes] = []
    for run, played in zip(case.runs, reference.play(case), strict=True):
        first_half = first_half if run.terms.resume else []
        if judge(run, observed(run, played), "bytes", lambda: True, first_half)[0] != "pass":
            return False
        first_half += run.golden.events
    return True


def observed(run: Run, played: reference.Played) -> Observation:
    """What the runner would see of a backend that did as `played` with `run`."""
    done = played.run.golden
    transcript = Transcript(run.golden.events, run.terms.names)
    said = [f"error: {played.error}".encode()] if played.error else []
    unpriced = [f"no price for {model}".encode() for model in played.unpriced]
    transcript.feed(b"".join(line + b"\n" for line in [*done.events, *unpriced, *said]))
    hand_back = jsonio.document(HandBack(done.memory or {}, list(played.run.terms.unpriced)))
    return Observation(Ending(len(said)), transcript, {**done.outputs}, hand_back)
