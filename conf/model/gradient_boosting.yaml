# @package _global_
# Boosted trees on binned features.
model:
  _target_: sklearn.ensemble.HistGradientBoostingRegressor
  classifier: sklearn.ensemble.HistGradientBoostingClassifier
  max_iter: 200
  max_bins: 63
  max_features: 0.3
  early_stopping: false
