# @package _global_
# A linear model on standardised features, for descriptors that should read as an equation.
model:
  _target_: hillstep.tasks.tables.models.ridge
  classifier: hillstep.tasks.tables.models.logistic
  alpha: 1.0
