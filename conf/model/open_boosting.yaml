# @package _global_
# The default for tables: LightGBM, with the metric's loss and a size that suits the data. Other keys are passed to it.
model:
  _target_: hillstep.tasks.supervised.scoring.boosting.BoostedRegressor
  classifier: hillstep.tasks.supervised.scoring.boosting.BoostedClassifier
  fixed: false   # an idea may define make_model
  confirm: true  # a keep must lower the final model's error too
