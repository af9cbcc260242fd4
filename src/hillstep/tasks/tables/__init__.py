"""What tasks on tables share: reading, splitting, models, metrics and cross-validation."""
