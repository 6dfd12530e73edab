name: Set up
description: Adds the programs that xtask needs and a runner lacks

runs:
  using: composite
  steps:
    - uses: actions/setup-node@v6
      with:
        node-version: 24
    - uses: actions/setup-python@v6
      with:
        python-version: "3.11"
    - uses: swatinem/rust-cache@v2
    - if: runner.os == 'Linux'
      shell: bash
      # Ubuntu forbids the user namespaces that bubblewrap and Chromium's sandbox need.
      run: |
        sudo apt-get update
        sudo apt-get install --yes bubblewrap zsh
        sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
