"""The way to a server: connections, proxies, event streams and errors."""
