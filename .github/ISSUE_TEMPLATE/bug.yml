name: Something went wrong
description: A turn failed, hung or gave a wrong result.
body:
  - type: textarea
    attributes:
      label: What happened
      description: What you did, what you expected, and the message that you got.
    validations:
      required: true
  - type: textarea
    attributes:
      label: Report
      description: >-
        Paste what `/antigravity report` or the command `report` prints. It holds no
        prompt, answer, path or key.
    validations:
      required: true
  - type: textarea
    attributes:
      label: Check
      description: >-
        If the model or Google's server misbehaves, run
        `~/.dsh/profiles/web/node_modules/.bin/dsh-antigravity-acp check --record
        check.txt`, paste its output and attach the file. It spends a few model calls.
