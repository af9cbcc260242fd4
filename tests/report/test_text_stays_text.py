from html.parser import HTMLParser

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report.made_up import begin, explain, open_test, trial

from hillstep import report
from hillstep.report import markup
from hillstep.tasks.findings import Parity
from hillstep.text import one_line

# Like a forge's viewer, and unlike the report's own page, this one lets HTML and links through.
VIEWER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
AWKWARD = "<script>alert(1)</script> | [a](b) ![c](d) **e** _f_ `g` ~~h~~ &lt; $\\frac{$ 漢 #\n\n# i\n```\n<!-- j"
PIECES = [*"\\`*_[]()<>&|~$#-+=!:.; \n\t1a", "&amp;", "<b>", "1. ", "---", "```", "    ", "http://a.b"]
texts = st.lists(st.sampled_from(PIECES)).map("".join).filter(str.strip)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@given(texts)
@settings(derandomize=True, max_examples=300, deadline=None)
def test_any_text_reads_as_it_was_written(text):
    places = {
        markup.plain(text): ["p"],
        f"### {markup.plain(text)}": ["h3"],
        markup.bullets([markup.plain(text)]): ["ul", "li"],
        markup.table([text], []): ["table", "thead", "tr", "th"],
        markup.verbatim(text): ["pre", "code"],
    }
    for markdown, tags in places.items():
        page = Page(VIEWER.render(markdown))
        assert (page.tags, one_line(page.text)) == (tags, one_line(text))
    page = Page(VIEWER.render(markup.quote(text)))
    assert (set(page.tags), page.text.split()) == ({"blockquote", "p"}, text.split())


def test_awkward_text_everywhere_changes_no_element_of_the_pages(tmp_path):
    def pages(text):
        run = begin(tmp_path / str(len(text)), facts={text: text}, warnings=[text], text=text)
        run.config["task"]["description"] = text
        for ground, score in (("baseline", 1.0), ("better", 0.9), ("crash", None)):
            trial(run, ground, score, title=text, hypothesis=text, reason=text)
        explain(run, 2, text, parity=Parity(classes=[text, "b"], counts=[[1, 2], [3, 4]]))
        open_test(run, 2, details={"final_model": text, text: text})
        (run.folder / "narrative.md").write_text(f"## Results\n{text}")
        paths = report.write(run)
        return Page(paths["html"].read_text()), Page(VIEWER.render(paths["report"].read_text()))

    for awkward, tame in zip(pages(AWKWARD), pages("Tame"), strict=True):
        assert [tag for tag in awkward.tags if tag != "p"] == [tag for tag in tame.tags if tag != "p"]
        assert one_line(AWKWARD) in awkward.text


def test_a_diff_stays_text(tmp_path):
    run = begin(tmp_path)
    commit = run.history.commit(1, {"idea.md": b"", "<b>.py": AWKWARD.encode() + b"\xff\x1b[2J\r\n"}, "An idea", None)
    trial(run, "baseline", 1.0, commit=commit)
    paths = report.write(run, quick=True)
    for page in (
        Page(paths["html"].read_text().partition("<pre")[2]),
        Page(VIEWER.render(paths["report"].read_text())),
    ):
        assert "+<script>alert(1)</script>" in page.text and "\x1b" not in page.text
        assert page.tags.count("script") <= 1  # the page's own
