name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15, windows-2022]
        # Our pinned release, from PyPI, and the desktop app's, from npm.
        dsh: [0.2.1rc2, 0.2.0-rc.2]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: cargo xtask test --dsh ${{ matrix.dsh }}

  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      # A newer Rust brings new lints, which should not fail someone else's change.
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: ./.github/actions/setup
      - uses: mamba-org/setup-micromamba@v2
      - run: cargo xtask lint
      - name: Check the dependencies against RustSec's advisories
        run: target/tools/checkers/env/bin/cargo-deny --locked check advisories
      - run: cargo package --locked --workspace

  minimum-rust:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      RUSTUP_TOOLCHAIN: "1.94"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo check --locked --workspace --all-targets

  newest-dsh:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      # npm lists versions in ascending order, release candidates included.
      - run: cargo xtask test --dsh "$(npm view @deepseek-ai/dsh versions --json | jq -r last)"

  newest-server:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      ENTRY: https://raw.githubusercontent.com/agentclientprotocol/registry/main/antigravity-acp/agent.json
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: curl --fail --silent --show-error "$ENTRY" --output entry.json
      - name: It installs and starts
        run: |
          linux='.distribution.binary["linux-x86_64"]'
          # With no account, doctor fails at the step after the start.
          cargo run --locked --package dsh-antigravity-acp -- doctor --json \
            --set "downloadUrl=$(jq -r "$linux.archive" entry.json)" \
            --set "downloadSha256=$(jq -r "$linux.sha256" entry.json)" | tee report.json
          jq --exit-status 'any(.. | objects; .step == "start" and .verdict == "ok")' report.json
      - name: It is pinned
        run: cargo run --locked --package agy-installer --example check_pins -- "$(jq -r .version entry.json)"
