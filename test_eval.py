"""Score the held-out test split, once, when the research is over. The same as `hillstep test`."""

from hillstep.cli import script

if __name__ == "__main__":
    script("test", __file__)
