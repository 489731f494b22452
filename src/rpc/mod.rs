//! One framed peer over a pair of pipes, for hosts, MCP and LSP alike.
