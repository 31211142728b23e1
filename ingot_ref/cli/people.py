"""Asking the operator to decide gates and answer questions. No reply counts as a refusal."""

import sys

from ingot_ref.cli import terminal
from ingot_ref.errors import FormatError, NoAnswer, listing
from ingot_ref.events import ApprovalRequested
from ingot_ref.interpreter.protocols import Consultant, Question
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json
from ingot_ref.io.terminals import is_terminal
from ingot_ref.io.text import escaped_path, printable


class Unattended:
    """Denies every gate and answers no question, for a run with no terminal."""

    def approve(self, gate: ApprovalRequested) -> bool:
        terminal.say("note: there is no terminal to ask at; --yes approves every gate")
        return False

    def answer(self, question: Question) -> str:
        raise NoAnswer("there is no terminal to ask at; run at one, or pass --answer TEXT")


class Person:
    """Asks at the terminal. Prompts go to stderr, since stdout carries the artifacts."""

    def approve(self, gate: ApprovalRequested) -> bool:
        reply = self._ask(f"{gate.reason}: allow {listing(gate.effects)}? [y/N]")
        return (reply or "").lower() in ("y", "yes")

    def answer(self, question: Question) -> str:
        for name, value in question.context:
            shown = value if type(value) is str else jsonio.pretty(value).decode()
            terminal.err(terminal.printable_lines(f"{name}: {shown}\n").encode())
        terminal.err(terminal.printable_lines(f"{question.text}\n").encode())
        numbered = {str(number): choice for number, choice in enumerate(question.choices, 1)}
        if not numbered.keys().isdisjoint(question.choices):
            numbered = {}  # Choices that are themselves numbers would be ambiguous.
        for number, choice in enumerate(question.choices, 1):
            terminal.say(f"  {number}. {choice}" if numbered else f"  - {choice}")
        while (reply := self._ask(">")) is not None:
            answer = numbered.get(reply, reply)
            if answer in question.choices or (answer and not question.choices):
                return answer
            terminal.say("Type one of the choices." if question.choices else "Type an answer.")
        raise NoAnswer("the terminal closed")

    def _ask(self, prompt: str) -> str | None:
        terminal.err(f"{printable(prompt)} ".encode())
        line = sys.stdin.buffer.readline()
        if not line:
            terminal.err(b"\n")
        return line.decode(errors="replace").strip() if line else None


class ParentProcess:
    """Reads each decision or answer as a JSON line on stdin, for `--approvals stdin`."""

    def approve(self, gate: ApprovalRequested) -> bool:
        try:
            return self._read(gate.node, "allowed", bool) is True
        except NoAnswer as error:
            terminal.say(f"note: {error}")
            return False

    def answer(self, question: Question) -> str:
        return str(self._read(question.node, "answer", str))

    def _read(self, node: str, key: str, kind: type) -> Json:
        line = next((line for line in sys.stdin.buffer if line.strip()), b"")
        try:
            reply = jsonio.parse_strictly(line.decode("utf-8-sig", "replace").encode())
        except FormatError:
            reply = None
        if type(reply) is dict and reply.get("node") == node and type(reply.get(key)) is kind:
            return reply[key]
        example = "true" if kind is bool else '"..."'
        raise NoAnswer(f'expected a line such as {{"node":"{node}","{key}":{example}}} on stdin')


class GivenAnswers:
    """Answers questions with those of `--answer` in order, and then asks `people`."""

    def __init__(self, given: tuple[str, ...], people: Consultant) -> None:
        self._given, self._people = iter(given), people

    def answer(self, question: Question) -> str:
        answer = next(self._given, None)
        return self._people.answer(question) if answer is None else escaped_path(answer)


def choose_operator(approvals: str) -> Unattended | Person | ParentProcess:
    """Return who decides gates and answers questions, given the value of `--approvals`."""
    if sys.stdin is None:
        return Unattended()
    if approvals == "stdin":
        return ParentProcess()
    return Person() if is_terminal(sys.stdin) else Unattended()
