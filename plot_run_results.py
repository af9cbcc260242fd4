"""Draw the run's progress and lineage. The same as `hillstep plot`."""

from hillstep.cli import script

if __name__ == "__main__":
    script("plot", __file__)
