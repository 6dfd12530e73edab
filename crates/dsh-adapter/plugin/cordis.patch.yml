- insert:
    - id: llm-antigravity-acp
      name: dsh-antigravity-acp
# `default-model.js` takes this back, and the row `acp` too, where the account cannot serve.
- id: agent-default-model
  config:
    provider: antigravity-acp
    model: server-default
# Without the second, `web_fetch` would find its provider ambiguous.
- id: web
  config:
    searchProvider: antigravity-acp
    fetchProvider: http

# The profile `acp` names its provider in a row of its own.
- id: acp
  config:
    provider: antigravity-acp
    model: server-default
