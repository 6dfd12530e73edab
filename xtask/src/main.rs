//! Builds, packs, provisions and tests the workspace

fn main() {}
