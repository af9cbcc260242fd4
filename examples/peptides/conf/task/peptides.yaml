# @package _global_
defaults:
  - /model: extra_trees
  - _self_

task:
  _target_: peptide_task.Peptides
