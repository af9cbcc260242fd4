# @package _global_
# Descriptors of a chemical composition, and perhaps a model. The researcher edits descriptors/.
defaults:
  - /model: open_forest
  - _self_

task:
  _target_: hillstep.tasks.descriptors.Descriptors
