- insert:
    - id: llm-antigravity-acp
      name: dsh-antigravity-acp
- id: agent-default-model
  config:
    provider: antigravity-acp
    model: server-default
