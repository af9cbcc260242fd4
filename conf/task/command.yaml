# @package _global_
# Any files that a command can score. The researcher edits idea.md and command.editable.
task:
  _target_: hillstep.tasks.command.Command
