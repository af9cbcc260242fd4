"""What tasks on tables share: reading, splitting, models, metrics, cross-validation and the test."""
