# @package _global_
# The forest of the automat paper (arXiv 2605.14671), for results that compare with it.
model:
  _target_: sklearn.ensemble.RandomForestRegressor
  classifier: sklearn.ensemble.RandomForestClassifier
  n_estimators: 400
  max_features: 1.0
  race_trees: [25, 100]  # a clear loser is dropped after a fold of one of these smaller forests
