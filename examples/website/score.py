"""Scores a static site's readiness for AI readers, out of 100: python3 score.py FOLDER

The site's files are only parsed. Nothing in them is run, and nothing is fetched.
"""

import json
import re
import sys
from html.parser import HTMLParser
from pathlib import Path
from statistics import fmean
from urllib.parse import urljoin
from urllib.robotparser import RobotFileParser
from xml.etree import ElementTree

ORIGIN = "https://example.org/"
CRAWLERS = ("GPTBot", "ClaudeBot", "PerplexityBot")
FIXED_PAGES = {"terms.html"}  # no idea may edit these, so no points depend on their markup


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.description, self.json_ld, self.in_json_ld = "", [], False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.in_json_ld = tag == "script" and attrs.get("type") == "application/ld+json"
        if tag == "meta" and attrs.get("name") == "description":
            self.description = attrs.get("content") or ""

    def handle_data(self, data):
        if self.in_json_ld:
            self.json_ld.append(data)
            self.in_json_ld = False


def read(folder):
    """Each file's text, by its address."""
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {ORIGIN + path.relative_to(folder).as_posix(): path.read_text("utf-8", "replace") for path in paths}


def pages(site):
    return [url for url in site if url.endswith(".html")]


def editable_pages(site):
    return [Page(site[url]) for url in pages(site) if url.removeprefix(ORIGIN) not in FIXED_PAGES]


def coverage(site, links):
    """The share of the pages that are linked. A link to nowhere costs as much as a missing one."""
    urls = {re.sub("/$", "/index.html", urljoin(ORIGIN, link)) for link in links}
    return len(urls.intersection(pages(site))) / (len(pages(site)) + len(urls - site.keys()))


# Each check returns a share from 0 to 1. One that raises, on a missing or malformed file, earns nothing.


def robots(site):
    rules = RobotFileParser()
    rules.parse(site[ORIGIN + "robots.txt"].splitlines())
    allowed = all(rules.can_fetch(crawler, url) for crawler in CRAWLERS for url in pages(site))
    return allowed * fmean([1, ORIGIN + "sitemap.xml" in (rules.site_maps() or [])])


def sitemap(site):
    root = ElementTree.fromstring(site[ORIGIN + "sitemap.xml"])
    return coverage(site, [each.text.strip() for each in root.iter("{http://www.sitemaps.org/schemas/sitemap/0.9}loc")])


def llms_txt(site):
    """A title, a summary as a block quote, and a list of links."""
    text = site[ORIGIN + "llms.txt"]
    links = re.findall(r"^[-*] \[[^]]+\]\(([^)]+)\)", text, re.MULTILINE)
    return bool(re.match(r"# \S.*\n+> \S", text)) * coverage(site, links)


def descriptions(site):
    found = [page.description for page in editable_pages(site)]
    return len({text for text in found if len(text) >= 30}) / len(found)


def json_ld(site):
    def is_schema(thing):
        return thing["@context"].rstrip("/") == "https://schema.org" and bool(thing["@type"] and thing["name"])

    return fmean(any(is_schema(json.loads(text)) for text in page.json_ld) for page in editable_pages(site))


def openapi(site):
    """Each path is described, and is a file that holds data."""
    spec = json.loads(site[ORIGIN + "openapi.json"])
    works = [
        bool(methods["get"].get("summary") and json.loads(site.get(urljoin(ORIGIN, path), "null")))
        for path, methods in spec["paths"].items()
    ]
    return spec["openapi"].startswith("3.") * fmean(works)


def api_catalog(site):
    """It leads to the OpenAPI description, as a linkset."""
    entries = json.loads(site[ORIGIN + ".well-known/api-catalog"])["linkset"]
    links = [link["href"] for entry in entries for link in entry.get("service-desc", [])]
    return (ORIGIN + "openapi.json" in links) * openapi(site)


LAYERS = {
    "discovery": {robots: 10, sitemap: 10, llms_txt: 20},
    "meaning": {descriptions: 10, json_ld: 25},
    "endpoints": {openapi: 15, api_catalog: 10},
}


def share(check, site):
    try:
        return check(site)
    except (LookupError, ValueError, TypeError, AttributeError, ZeroDivisionError, ElementTree.ParseError) as error:
        print(f"{check.__name__} earns nothing: {error!r}", file=sys.stderr)
        return 0


def main(folder):
    site = read(folder)
    parts = {
        layer: {check.__name__: round(points * share(check, site), 2) for check, points in checks.items()}
        for layer, checks in LAYERS.items()
    }
    print(json.dumps({"score": sum(sum(points.values()) for points in parts.values()), "parts": parts}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
