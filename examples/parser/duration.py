"""For each line on standard input, prints the seconds that it stands for, or `none`."""

import re
import sys

UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse(text):
    found = re.fullmatch("".join(rf"(?:(\d+){unit})?" for unit in UNITS), text)
    if not (text and found):
        return None
    return sum(int(amount or 0) * seconds for amount, seconds in zip(found.groups(), UNITS.values(), strict=True))


if __name__ == "__main__":
    for line in sys.stdin:
        seconds = parse(line.rstrip("\n"))
        print("none" if seconds is None else seconds)
