//! Downloads, verifies and unpacks Google's Antigravity ACP server
