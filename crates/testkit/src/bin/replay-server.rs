//! The stand-in for Google's ACP server that `replay` starts.

fn main() -> anyhow::Result<()> {
    testkit::replay::run_server()
}
