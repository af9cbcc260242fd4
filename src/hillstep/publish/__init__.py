"""Taking a run's result away: as a branch, a pull request or a folder. docs/publishing.md is the manual."""
