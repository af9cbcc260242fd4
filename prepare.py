"""Check and cache the data; for GPT, train the tokenizer. The same as `hillstep prepare`."""

from hillstep.cli import script

if __name__ == "__main__":
    script("prepare", __file__)
