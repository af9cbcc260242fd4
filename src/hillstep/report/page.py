"""The report's Markdown as one HTML page that needs no other file, loads nothing and runs nothing."""

from base64 import b64encode
from collections.abc import Mapping
from html import escape

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { max-width: 54rem; margin: 2.5rem auto; padding: 0 1.25rem; color: #1d232a; background: #fff;
       font: 16px/1.55 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { font-size: 1.9rem; line-height: 1.2; }
h2 { margin-top: 2.5rem; padding-bottom: .25rem; border-bottom: 1px solid #d5dae0; font-size: 1.35rem; }
h3 { margin: 1.8rem 0 .4rem; font-size: 1.05rem; }
h2, h3 { break-after: avoid; }
p { margin: .6rem 0; }
li { margin: .25rem 0; }
img { max-width: 100%; }
table { display: block; overflow-x: auto; margin: 1rem 0; border-collapse: collapse; font-size: .875rem;
        font-variant-numeric: tabular-nums; }
th, td { padding: .35rem .6rem; border-bottom: 1px solid #e4e8ec; text-align: left; vertical-align: top; }
th { border-bottom: 2px solid #1d232a; }
td[style] { white-space: nowrap; }
blockquote { margin: .8rem 0; padding: .05rem 1rem; border-left: 3px solid #b9c3cd; color: #39434d; }
blockquote em { color: #0b62a4; font-size: .875rem; }
pre { padding: .8rem; background: #f4f6f8; white-space: pre-wrap; }
code { font-size: .875em; }
@media print { body { margin: 0; font-size: 10.5pt; } tr, img { break-inside: avoid; } }
"""


def render(markdown: str, title: str, images: Mapping[str, bytes]) -> str:
    """`images` holds the PNG for each file name that the Markdown shows."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["link", "autolink", "reference"])
    tokens = parser.parse(markdown)
    for image in (child for token in tokens for child in token.children or () if child.type == "image"):
        image.attrs["src"] = f"data:image/png;base64,{b64encode(images[str(image.attrs['src'])]).decode()}"
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n</head>\n"
        f"<body>\n{parser.renderer.render(tokens, parser.options, {})}</body>\n</html>\n"
    )
