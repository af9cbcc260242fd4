# @package _global_
# gptme: uv tool install gptme. It confirms nothing when unattended, so it gets its file tools only.
agent:
  _target_: hillstep.agents.tool.Tool
  command:
    - gptme
    - --non-interactive
    - [--output-format, json]
    - [--tools, "read,save,patch,complete"]
    - [--model, "{model}"]
    - Do what PROMPT.md says.  # it would fetch every address in a prompt that it is given directly
  model: null
  usage: gptme
