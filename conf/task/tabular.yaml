# @package _global_
# Features for any table, and perhaps a model. The researcher edits tabular/.
defaults:
  - /model: open_boosting
  - _self_

task:
  _target_: hillstep.tasks.tabular.Tabular
