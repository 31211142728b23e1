"""The `[mcp]` tables of a manifest (MCP Binding 0.1 §4, 0.2 §3)."""

import ipaddress
import re
from collections import Counter
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from ingot_ref.errors import listing
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.io.jsonio import Structure


class McpServer(Structure, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """One `[[mcp.server]]`: a program to start, or a URL to reach."""

    name: str
    command: str | None = None
    args: tuple[str, ...] | None = None
    cwd: str | None = None
    pass_env: tuple[str, ...] | None = None
    image: str | None = None
    """The container image for `ingot run --sandbox`. It is accepted here but not used."""
    url: str | None = None
    auth_env: str | None = None
    tools: dict[str, str] = {}
    """Aliases, which map a tool's name in Ingot to its name on the server."""

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise ValueError("an MCP server needs a `name`")
        if fault := self._fault():  # [mcp.configuration]
            raise ValueError(f"the MCP server `{self.name}` {fault}")

    def _fault(self) -> str | None:
        """Return what is wrong with this server's settings, worded to follow its name."""
        if (self.command is None) == (self.url is None):
            return "needs either a `command` or a `url`, and not both"
        if not all(re.fullmatch(r"[^\s=\0]+", name) for name in self.variables):
            return "must give only the names of variables in `pass-env` and `auth-env`"
        if self.url is not None:
            local = {
                "args": self.args,
                "cwd": self.cwd,
                "pass-env": self.pass_env,
                "image": self.image,
            }
            if given := [key for key, value in local.items() if value is not None]:
                return f"has a `url`, so there is no program for {listing(given)} to configure"
            return _url_fault(self.url)
        if self.auth_env is not None:
            return "has a `command`, so it takes variables by `pass-env`, not `auth-env`"
        return None if self.command and self.command.strip() else "has an empty `command`"

    @property
    def variables(self) -> list[str]:
        """The names of all the environment variables that the server is given."""
        names = list(self.pass_env or ())
        return names if self.auth_env is None else [*names, self.auth_env]

    @property
    def shown_url(self) -> str:
        """The URL for messages. Its query is left out, because that may hold a key."""
        return (self.url or "").partition("?")[0]

    @property
    def host(self) -> str:
        return urlsplit(self.url or "").hostname or ""

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.removesuffix(".") == "localhost"

    @property
    def is_encrypted(self) -> bool:
        return urlsplit(self.url or "").scheme == "https"


def _url_fault(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    # URL parsers disagree about where the host ends if these characters are present, so the host
    # that we check against the policy might not be the one that is contacted.
    if not is_valid or re.search(r"[\s\\]", url) or not url.isprintable():
        return "needs a `url` such as `https://host/mcp`"
    return "has a user in its `url`; give a token by `auth-env`" if "@" in parts.netloc else None


class McpConfig(Structure, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """The `[mcp]` table."""

    timeout_seconds: Annotated[int, Meta(ge=1)] = 30  # [mcp.default-deadline]
    server: tuple[McpServer, ...] = ()

    def __post_init__(self) -> None:
        uses = Counter(server.name for server in self.server)
        if repeated := [name for name, count in uses.items() if count > 1]:  # [mcp.unique-name]
            raise ValueError(f"more than one MCP server is called {listing(repeated)}")

    def redactor(self) -> Redactor:
        """Return a `Redactor` for the secrets that the servers are given."""
        passed = [name for server in self.server for name in server.pass_env or ()]
        return Redactor(filter(None, (server.auth_env for server in self.server)), passed)
