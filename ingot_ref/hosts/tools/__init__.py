"""Tool hosts: Python `functions`, and MCP servers by Ingot's binding (MCP Binding 0.1 and 0.2).

From the top: `config` is the manifest, `servers` starts servers and routes calls, `grants` says who
may reach a remote one, `results` picks a value out of a reply, and `session` speaks JSON-RPC over
`stdio` or `http`.
"""
