# The release calls this, and publishes nothing if it fails.
name: Pins

on:
  workflow_dispatch:
  workflow_call:
    inputs:
      plan:
        description: dist's plan, which it passes to every job
        required: true
        type: string

permissions:
  contents: read

jobs:
  pins:
    name: Google's archives match their pins
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: cargo run --locked --package agy-installer --example check_pins
