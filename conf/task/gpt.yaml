# @package _global_
# A language model, trained for a fixed time and scored in bits per byte. The researcher edits gpt/.
task:
  _target_: hillstep.tasks.gpt.GPT
