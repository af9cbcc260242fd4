"""Where the run stands, and why. The last line is CONTINUE or STOP. The same as `hillstep status`."""

from hillstep.cli import script

if __name__ == "__main__":
    script("status", __file__)
