"""Tool hosts for Python functions and for MCP servers (MCP Binding 0.1 and 0.2).

`functions` loads Python tools. For MCP, `config` holds the manifest's settings, and `servers`
starts the servers and routes calls. `grants` decides which agents may use a remote server, and
`results` extracts a value from a reply. `session` speaks JSON-RPC over `stdio` or `http`.
"""
