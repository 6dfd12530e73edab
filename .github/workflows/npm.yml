# Publishes a release's tarball as it is, so that `dsh plugin add dsh-antigravity-acp` works.
name: npm

on:
  workflow_dispatch:
    inputs:
      tag:
        description: The release, such as v1.0.0
        required: true
        type: string

permissions:
  contents: read

jobs:
  publish:
    name: Publish the plugin to npm
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
      # npm trusts this workflow's identity, so no token is stored.
      id-token: write
    env:
      TAG: ${{ inputs.tag }}
      TARBALL: dsh-antigravity-acp.tgz
    steps:
      - uses: actions/setup-node@v6
        with:
          # Trusted publishing needs npm 11.5.1, which this Node brings.
          node-version: 24
          registry-url: https://registry.npmjs.org
      - name: Fetch and check the tarball
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release download "$TAG" --repo "$GITHUB_REPOSITORY" --pattern "$TARBALL*"
          sha256sum --check "$TARBALL.sha256"
      - name: Publish
        env:
          CHANNEL: ${{ contains(inputs.tag, '-') && 'next' || 'latest' }}
        run: npm publish "./$TARBALL" --access public --tag "$CHANNEL"
