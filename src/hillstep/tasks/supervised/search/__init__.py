"""What the built-in researcher may choose from, and how a choice is written as an idea."""
