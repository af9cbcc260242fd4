"""The default examiner: how many of a visitor's questions can be answered without reading the pages' prose?

It stands where a language model or an outside service would, and needs no network: python3 examine.py FOLDER
"""

import sys
from pathlib import Path
from statistics import fmean

from score import Page, pages, read

QUESTIONS = {
    "Where is it?": ["1 Example Street"],
    "When is it open?": ["Saturday", "10:00", "14:00"],
    "What does it cost?": ["20 euros"],
    "How long is a loan?": ["7 days"],
    "What can I borrow?": ["drill", "ladder", "tile cutter"],
}


def main(folder):
    site = read(folder)
    sources = [text for url, text in site.items() if url.endswith(("/llms.txt", ".json"))]
    sources += [text for url in pages(site) for text in Page(site[url]).json_ld]
    known = " ".join(sources).casefold()
    print("grade:", fmean(all(fact.casefold() in known for fact in facts) for facts in QUESTIONS.values()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
