"""Providers, tool hosts and people that need no network: the safe defaults, and scripted ones."""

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
    """Answers in order with plain values or `Completion`s. A `HostError` among them is raised."""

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
    """Serves Python callables by tool name. An exception from one is that tool's failure."""

    def __init__(self, tools: Mapping[str, Callable[..., object]]) -> None:
        self._tools = dict(tools)
        self._loop: Runner | None = None

    def provides(self, tool: str) -> bool:
        return tool in self._tools

    def call(self, invocation: ToolInvocation) -> Json:
        # Copies, so that a tool cannot alter values that the run still holds.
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
        if self._loop is None:  # Calls share it, since a client that a tool keeps is tied to it.
            import asyncio
            import weakref

            self._loop = asyncio.Runner()
            weakref.finalize(self, self._loop.close)
        return self._loop.run(result)


class DenyAllTools(StaticToolHost):
    """Provides no tool."""

    def __init__(self) -> None:
        super().__init__({})


class ScriptedApprovals:
    """Decides gates in order. Once the script runs out, every gate gets `otherwise`."""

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
