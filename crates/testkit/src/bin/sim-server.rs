//! A stand-in for Google's ACP server. See `docs/simulated-server.md`.

fn main() -> anyhow::Result<()> {
    testkit::sim::run_server()
}
