LENIENT = r"""
def parse(text):
    terms = re.findall(r"(\d*\.?\d+) *([dhms])", text.lower())
    return sum(float(amount) * UNITS[unit] for amount, unit in terms) if terms else None
"""
CAREFUL = r"""
def parse(text):
    term = r"(\d*\.?\d+) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)(?![a-z])"
    if not re.fullmatch(rf"{term}(?:(?:,? | and )?{term})*", text.lower()) or re.search(r"\.\d+\.", text):
        return None
    return sum(float(amount) * UNITS[unit[0]] for amount, unit in re.findall(term, text.lower()))
"""


def try_parse(parser, parse, why):
    parser.write("duration.py", parser.read("duration.py").replace("if __name__", f"{parse}\n\nif __name__"))
    return parser.json("train", "-m", why)


def test_a_gain_counts_only_while_the_core_suite_holds(example):
    parser = example("parser")
    shipped, baseline = parser.read("duration.py"), parser.json("train")

    lenient = try_parse(parser, LENIENT, "Pick terms out of any text")
    assert lenient["score"] > baseline["score"]
    assert lenient["ground"] == "guard" and lenient["guards"]["core"]["value"] < 1
    assert parser.read("duration.py") == shipped

    careful = try_parse(parser, CAREFUL, "Know the units by name")
    assert careful["ground"] == "better" and careful["guards"]["core"]["value"] == 1
    assert "spoken" in parser("brief").stdout
    assert parser.json("test")["score"] > 0.4
