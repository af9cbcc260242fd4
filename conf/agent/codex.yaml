# @package _global_
# Codex: npm install -g @openai/codex. Its own sandbox lets it write to its working directory and the temporary folder.
agent:
  _target_: hillstep.agents.tool.Tool
  command:
    - codex
    - exec
    - --json
    - [--sandbox, workspace-write]
    - --skip-git-repo-check
    - --ephemeral
    - [--model, "{model}"]
    - "{prompt}"
  model: null
  usage: codex  # tokens only: for a cost, set price: {input: X, output: Y}, in dollars for a million
