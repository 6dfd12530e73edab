//! Google Antigravity as the model provider of DeepSeek Harness

fn main() {}
