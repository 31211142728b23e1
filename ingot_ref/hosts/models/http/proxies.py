"""Chooses the proxy for a URL from the environment variables.

httpx can read these variables too, but it fails on an IPv6 range, and on a SOCKS proxy even if that
proxy would never be used.
"""

import ipaddress
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.request import getproxies

import httpx


class Proxy(NamedTuple):
    url: str
    variable: str

    def __str__(self) -> str:
        address = self.url.partition("://")[2].rpartition("@")[2].rstrip("/")  # No password.
        return f"the proxy in {self.variable} ({address})"


def proxy_for(url: httpx.URL) -> Proxy | None:
    """Return the proxy for `url`, or `None` if it is to be reached directly."""
    settings = getproxies()
    scheme = next((name for name in (url.scheme, "all") if settings.get(name)), None)
    exceptions = re.split(r"[,\s]+", settings.get("no", "").lower())
    if scheme is None or any(_covers(entry, url) for entry in exceptions if entry):
        return None
    address = settings[scheme].strip()
    return Proxy(address if "://" in address else f"http://{address}", f"{scheme.upper()}_PROXY")


def _covers(entry: str, url: httpx.URL) -> bool:
    """Return whether an entry of NO_PROXY matches `url`.

    An entry is `*`, an address, a range or a domain, and may have a scheme and a port.
    """
    entry = entry.removeprefix(f"{url.scheme}://")
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", entry):
        if int(with_port[2]) != (url.port or (443 if url.scheme == "https" else 80)):
            return False
        entry = with_port[1]
    with suppress(ValueError):
        network = ipaddress.ip_network(re.sub(r"[\[\]]", "", entry), strict=False)
        return ipaddress.ip_address(url.host) in network
    return entry == "*" or f".{url.host.rstrip('.')}".endswith(f".{entry.strip('*.')}")
