# @package _global_
# Descriptors of a chemical composition, scored by a fixed model. The researcher edits descriptors/.
defaults:
  - /model: extra_trees
  - _self_

task:
  _target_: hillstep.tasks.descriptors.Descriptors
