# @package _global_
# opencode: npm install -g opencode-ai. A model is written PROVIDER/MODEL.
agent:
  _target_: hillstep.agents.tool.Tool
  command:
    - opencode
    - run
    - [--format, json]
    - [--title, hillstep]  # or it pays a model to think of one
    - [--model, "{model}"]
    - "{prompt}"
  env:  # by default it runs any shell command without asking
    OPENCODE_PERMISSION: '{"edit": "allow", "bash": "deny", "external_directory": "deny"}'
  model: null
  usage: opencode
