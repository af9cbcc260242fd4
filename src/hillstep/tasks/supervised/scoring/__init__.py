"""From an idea to its score: the confined featurizer, the folds, the model and the metrics."""
