"""One iteration: score the idea as it stands, then keep or revert it. The same as `hillstep train`.

There is nothing to edit here. The idea is in two files, in the folder of the run's task:

    descriptors/idea.md   descriptors/idea.py
    tabular/idea.md       tabular/idea.py
    gpt/idea.md           gpt/idea.py
"""

from hillstep.cli import script

if __name__ == "__main__":
    script("train", __file__)
