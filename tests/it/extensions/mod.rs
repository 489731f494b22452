//! MCP servers, skills, Markdown commands and agents, and the subcommands that set them up.

mod markdown;
mod mcp_http;
mod mcp_real;
mod mcp_stdio;
mod servers;
mod setup;
mod skills;
