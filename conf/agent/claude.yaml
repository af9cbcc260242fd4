# @package _global_
# Claude Code: npm install -g @anthropic-ai/claude-code. It may edit its working directory without asking.
agent:
  _target_: hillstep.agents.tool.Tool
  command:
    - claude
    - [-p, "{prompt}"]
    - [--output-format, json]
    - [--permission-mode, acceptEdits]
    - --no-session-persistence
    - [--model, "{model}"]  # a group is left out when its placeholder has no value
    - [--max-budget-usd, "{budget}"]
  model: null
  usage: claude
