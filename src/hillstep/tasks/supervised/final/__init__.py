"""The model that a run delivers, its intervals, and the test."""
