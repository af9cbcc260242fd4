# @package _global_
# Mistral Vibe: uv tool install mistral-vibe. Its edit tools are approved, and no others. It prints no usage.
agent:
  _target_: hillstep.agents.tool.Tool
  command:
    - vibe
    - [--prompt, "{prompt}"]
    - [--agent, accept-edits]
    - --trust
  env:
    VIBE_ACTIVE_MODEL: "{model}"  # it has no flag for that
  model: null
