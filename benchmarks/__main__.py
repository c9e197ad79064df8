"""Run suites, print their tables, and with --write put them in the docs."""

import argparse
import importlib
import re
from pathlib import Path

SUITES = [
    "replay",
    "next_item",
    "goal",
    "accuracy",
    "lists",
    "cold_start",
    "rules",
    "measuring",
    "papers",
    "fitting",
    "serving",
    "loading",
    "interfaces",
    "scaling",
    "sizing",
    "kernels",
    "release",
]
DOCS = Path(__file__).parent.parent / "docs"


def markdown(rows):
    rule = ["---"] * len(rows[0])
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [rows[0], rule, *rows[1:]])


parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}")
parser.add_argument("--write", action="store_true")
arguments = parser.parse_args()

for suite in arguments.suites or SUITES:
    for name, rows in importlib.import_module(f"benchmarks.{suite}").run():
        table = markdown(rows)
        print(f"\n{name}\n{table}", flush=True)
        place = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
        for page in DOCS.glob("*.md") if arguments.write else ():
            page.write_text(place.sub(rf"\g<1>{table}\n\g<2>", page.read_text()))
