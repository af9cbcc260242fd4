# @package _global_
# aider: uv tool install aider-chat. It edits the files that it is given, and runs nothing.
agent:
  _target_: hillstep.agents.tool.Tool
  command:
    - aider
    - [--message-file, "{prompt_file}"]
    - --yes-always  # the next four keep that from meaning more than "yes, edit"
    - --no-suggest-shell-commands
    - --no-detect-urls
    - --no-show-model-warnings
    - --no-check-update
    - --no-analytics
    - --no-show-release-notes
    - --no-git
    - --no-pretty
    - [--model, "{model}"]
    - "{files}"
  model: null
  usage: aider
