"""Where jobs run: on this machine, on Ray or under Slurm. docs/clusters.md is the manual."""

from hillstep.launchers.interface import REFUSAL, WORKER_LOG, JobFiles, Launcher, Needs
from hillstep.launchers.local import Local

__all__ = ["REFUSAL", "WORKER_LOG", "JobFiles", "Launcher", "Local", "Needs"]
