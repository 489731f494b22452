//! MCP, skills, commands and set-up.
