"""From the user's files to checked rows, in groups and splits."""
