//! MCP servers, skills, Markdown commands and agents, and the subcommands that set them up.

mod agent_files;
mod claude_flags;
mod command_files;
mod markdown;
mod mcp_http;
mod mcp_real;
mod mcp_sign_in;
mod mcp_stdio;
mod mcp_user;
mod other_agents;
mod servers;
mod setup;
mod skills;
