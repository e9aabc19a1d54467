//! Skills and MCP servers.
