# @package _global_
# Features for any table, scored by a fixed model. The researcher edits tabular/.
defaults:
  - /model: gradient_boosting
  - _self_

task:
  _target_: hillstep.tasks.tabular.Tabular
