"""Scripted providers, tool hosts and people, which need no network."""

from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import TYPE_CHECKING

from ingot_ref.errors import FormatError, HostError, NoAnswer, ProviderMisconfigured, ToolError
from ingot_ref.events import ApprovalRequested
from ingot_ref.interpreter.protocols import Completion, CompletionRequest, Question, ToolInvocation
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json

if TYPE_CHECKING:
    from asyncio import Runner


class ScriptedProvider:
    """A provider that returns the given values or `Completion`s in order, and raises any
    `HostError`.
    """

    name = "scripted"
    streams = False

    def __init__(self, answers: Iterable[Json | Completion | HostError] = ()) -> None:
        self._answers = iter(answers)
        self.requests: list[CompletionRequest] = []

    def complete(self, request: CompletionRequest, on_delta: Callable[[str], None]) -> Completion:
        self.requests.append(request)
        answer = next(self._answers, ProviderMisconfigured("no provider has an answer for this"))
        if isinstance(answer, HostError):
            raise answer
        return answer if isinstance(answer, Completion) else Completion(jsonio.from_python(answer))


class StaticToolHost:
    """A tool host that calls Python functions by tool name. An exception is a tool failure."""

    def __init__(self, tools: Mapping[str, Callable[..., object]]) -> None:
        self._tools = dict(tools)
        self._loop: Runner | None = None

    def provides(self, tool: str) -> bool:
        return tool in self._tools

    def call(self, invocation: ToolInvocation) -> Json:
        # Pass a copy, so that a tool cannot alter values that the run still holds.
        arguments = jsonio.from_python(invocation.arguments)
        try:
            result = self._tools[invocation.tool.name](**arguments)
            return jsonio.from_python(self._awaited(result))
        except (HostError, KeyboardInterrupt):
            raise
        except FormatError as error:
            raise ToolError(f"its result is {error}") from error
        except BaseException as error:  # `SystemExit` and `CancelledError` too.
            # A file name in the message may not be UTF-8, and events and cassettes must be.
            message = f"{type(error).__name__}: {error}".encode(errors="backslashreplace")
            raise ToolError(message.decode()) from error

    def _awaited(self, result: object) -> object:
        if not isinstance(result, Coroutine):
            return result
        # All calls share one event loop, because a tool may keep a client that is tied to it.
        if self._loop is None:
            import asyncio
            import weakref

            self._loop = asyncio.Runner()
            weakref.finalize(self, self._loop.close)
        return self._loop.run(result)


class DenyAllTools(StaticToolHost):
    """A tool host that provides no tools."""

    def __init__(self) -> None:
        super().__init__({})


class ScriptedApprovals:
    """Answers approval requests with `decisions` in order, and after that with `otherwise`."""

    def __init__(self, decisions: Iterable[bool] = (), *, otherwise: bool = False) -> None:
        self._decisions = iter(decisions)
        self._otherwise = otherwise

    def approve(self, gate: ApprovalRequested) -> bool:
        return next(self._decisions, self._otherwise)


class ScriptedAnswers:
    """Answers questions in order, until it has no answers left."""

    def __init__(self, answers: Iterable[str] = ()) -> None:
        self._answers = iter(answers)

    def answer(self, question: Question) -> str:
        answer = next(self._answers, None)
        if answer is None:
            raise NoAnswer("there is nobody to ask")
        return answer
