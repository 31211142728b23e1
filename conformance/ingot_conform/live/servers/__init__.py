"""The scripted servers of one run, all behind one loopback port."""

import re
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

from ingot_conform.live.log import Exchange
from ingot_conform.live.script import Script
from ingot_conform.live.servers import model, person
from ingot_conform.live.servers.connection import Connection
from ingot_conform.live.servers.dialects import WIRE_FORMATS
from ingot_conform.live.servers.tools import ToolService
from ingot_conform.live.servers.traffic import Traffic

HOST = "127.0.0.1"
_ENDING_SECONDS = 2.0
_MOMENT = 0.1
"""A run counts as waiting only after this many seconds, since many go on at once."""


def address(port: int) -> str:
    return f"http://{HOST}:{port}"


class Servers:
    """The scripted servers of one run. Use it in a `with` block, after which `log` is complete.

    `events` returns what the runtime has written so far, and `interrupt` asks it to end. `project`
    is the folder of the manifest.
    """

    def __init__(
        self,
        script: Script,
        events: Callable[[], Sequence[bytes]] = tuple,
        interrupt: Callable[[], None] = lambda: None,
        project: str = ".",
    ) -> None:
        self._script, self._events, self._interrupt = script, events, interrupt
        self._traffic = Traffic()
        self._tools = {
            f"/mcp/{index}": ToolService(server, script, self._traffic, project)
            for index, server in enumerate(script.servers)
        }
        self._listener = socket.create_server((HOST, 0), backlog=256)
        self._clients: list[socket.socket] = []
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self.port: int = self._listener.getsockname()[1]
        self.log: list[Exchange] = []

    def __enter__(self) -> Self:
        self._accepting.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._traffic.wait(self._processes_have_ended, _ENDING_SECONDS)
        self.log = self._traffic.end()
        with self._listener, suppress(OSError):
            socket.create_connection((HOST, self.port)).close()  # Wakes `_accept`, on any system.
            self._accepting.join()
        for client in self._clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    @property
    def is_waiting(self) -> bool:
        """Whether a server has delayed a reply, or sent an error that may lead to a retry."""
        since = self._traffic.waiting_since
        return since is not None and time.monotonic() - since > _MOMENT

    def _processes_have_ended(self) -> bool:
        methods = [e.method for e in self._traffic.exchanges if e.process is not None]
        return methods.count("start") <= methods.count("end-of-input") + methods.count("killed")

    def _accept(self) -> None:
        while not self._traffic.has_ended:
            with suppress(OSError):
                client, _ = self._listener.accept()
                self._clients.append(client)
                if self._traffic.has_ended:
                    return client.close()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()
        return None

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError, ValueError):  # The runtime hung up, or did not speak HTTP.
            Connection(client, self._route)

    def _route(self, connection: Connection) -> None:
        path = connection.path.partition("?")[0]
        dialects = (
            n for n, its in WIRE_FORMATS.items() if re.fullmatch(its.ENDPOINT, connection.path)
        )
        if service := self._tools.get(path):
            is_stdio = connection.command == "STDIO"
            (service.serve_stdio if is_stdio else service.serve_http)(connection)
        elif path == "/person":
            person.serve(connection, self._script.people or (), self._traffic, self._events)
        elif (dialect := next(dialects, None)) and connection.command == "POST":
            model.serve(connection, dialect, self._script, self._traffic, self._interrupt)
        else:
            exchange = connection.exchange("nobody")
            exchange.reply = "404"
            self._traffic.note(exchange)
            connection.respond(404)
