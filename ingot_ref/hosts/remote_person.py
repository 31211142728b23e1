"""Asks a person over HTTP, at the `people` URL of a live request (docs/live.md)."""

from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from ingot_ref.errors import FormatError, NoAnswer
from ingot_ref.events import ApprovalRequested
from ingot_ref.interpreter.protocols import Question
from ingot_ref.io import jsonio
from ingot_ref.io.jsonio import Json


class RemotePerson:
    """An approver and consultant at a URL. Any failure to reply counts as a refusal.

    There is no timeout, because a person may take any time to answer.
    """

    def __init__(self, url: str) -> None:
        self._url = url

    def approve(self, gate: ApprovalRequested) -> bool:
        return self._post({"node": gate.node}).get("allowed") is True

    def answer(self, question: Question) -> str:
        reply = self._post({"node": question.node, "context": dict(question.context)})
        answer = reply.get("answer")
        if type(answer) is not str:
            raise NoAnswer("nobody answered")
        return answer

    def _post(self, message: Json) -> dict[str, Json]:
        try:
            url = urlsplit(self._url)
            connection = HTTPConnection(url.netloc)
            try:
                headers = {"content-type": "application/json"}
                connection.request("POST", url.path, jsonio.compact(message), headers)
                return jsonio.decode(connection.getresponse().read(), dict[str, Json])
            finally:
                connection.close()
        except (OSError, ValueError, HTTPException, FormatError):
            return {}
