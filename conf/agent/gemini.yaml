# @package _global_
# Gemini CLI: npm install -g @google/gemini-cli. Its edit tools are approved, and no others.
agent:
  _target_: hillstep.agents.tool.Tool
  command:
    - gemini
    - [--prompt, "{prompt}"]
    - [--output-format, json]
    - [--approval-mode, auto_edit]
    - --skip-trust  # the scratch copy is new each time, and an untrusted folder cannot be edited
    - [--model, "{model}"]
  model: null
  usage: gemini  # tokens only: for a cost, set price: {input: X, output: Y}, in dollars for a million
