"""hillstep: a researcher has ideas; this package scores, keeps or reverts them and says when to stop."""
