"""The HTTP layer under the providers: connections, proxies, event streams and errors."""
