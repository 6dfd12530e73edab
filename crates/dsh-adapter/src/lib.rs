//! Maps DeepSeek Harness generations onto Google Antigravity ACP sessions
