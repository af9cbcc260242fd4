# @package _global_
defaults:
  - /model: open_forest
  - _self_

task:
  _target_: peptide_task.Peptides
