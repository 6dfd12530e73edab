//! An authenticated loopback MCP server whose tool calls its owner answers later
