"""The `ingot.toml` of a live request, in Ingot's format."""

import json
import sys
from collections.abc import Iterator, Mapping

from ingot_conform.backend import keys
from ingot_conform.live.script import PROVIDER, Script, ToolServer
from ingot_conform.live.servers import address, relay
from ingot_conform.live.servers.dialects import WIRE_FORMATS
from ingot_ref.io.jsonio import Json


def manifest_for(script: Script, port: int) -> bytes:
    """Return the manifest that leads to the servers at `port`. `script` has at most one dialect.

    Each value is on one line, so an adapter can read it without a full TOML parser.
    """
    lines = [*_table("[project]", {"name": "conformance", "version": "0.1.0"})]
    if dialect := script.dialect:
        provider = {
            "name": PROVIDER,
            "kind": WIRE_FORMATS[dialect].KIND,
            "base-url": address(port) + WIRE_FORMATS[dialect].PATH,
            "api-key-env": keys.MODEL_KEY_VARIABLE if script.has_key else keys.UNSET_VARIABLE,
        }
        lines += _table("[model]", {"default": PROVIDER, "max-concurrency": script.max_concurrency})
        lines += _table("[[model.provider]]", provider)
    for entry in script.catalogue:
        lines += _table("[[model.catalogue]]", entry)
    if script.tool_timeout is not None:
        lines += _table("[mcp]", {"timeout-seconds": script.tool_timeout})
    for index, server in enumerate(script.servers):
        settings = {
            "name": server.name,
            **_transport_settings(server, index, port),
            **server.settings,
        }
        aliases = settings.pop("tools", None)
        lines += _table("[[mcp.server]]", settings)
        if aliases is not None:
            lines += _table("[mcp.server.tools]", {json.dumps(n): aliases[n] for n in aliases})
    return "\n".join(lines).encode()


def _transport_settings(server: ToolServer, index: int, port: int) -> dict[str, Json]:
    if server.transport == "http":
        return {"url": f"{address(port)}/mcp/{index}"}
    arguments = ["-I", "-S", relay.__file__, str(port), str(index)]
    return {"command": sys.executable, "args": arguments}


def _table(header: str, values: Mapping[str, Json]) -> Iterator[str]:
    yield header
    for key, value in values.items():
        if value is not None:
            yield f"{key} = {json.dumps(value, ensure_ascii=False)}"  # This JSON is also TOML.
    yield ""
