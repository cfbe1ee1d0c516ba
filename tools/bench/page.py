"""Lay results out as the figures page and its chart. No I/O."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

Result = Mapping[str, Any]

INTRODUCTION = """# Figures

```sh
tools/bench/run                                # measure everything and print it
tools/bench/run lsp sandbox                    # only these topics
tools/bench/run --trajectories PATH --write    # also the guard's detection; update this page
tools/bench/run guard --trajectories PATH --other-hermes PYTHON    # beside another Hermes' guard too
tools/bench/run confined_terminal --other-hermes PYTHON            # on a Hermes that has the switch
```

The command installs Hermes, the plugins and their peers in `.cache/`, measures each topic side by side
in one run, and exits 1 if a target is missed. It writes this page from `results.json`.
The speed of a shared virtual machine can halve between runs, so compare times only within a topic. A ratio
that is near its target can fall on either side of it.
"""
ROW, LABELS, BARS = 20, 250, 400


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.3g}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(
        "| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |\n" for line in lines
    )


def section(result: Result) -> str:
    rows = [
        [
            figure["name"],
            f"**{number(figure['ours'])}** {figure['unit']}".strip(),
            "; ".join(f"{peer}: {number(value)}" for peer, value in figure["peers"].items()),
            figure["target"],
            {True: "met", False: "**missed**", None: ""}[figure["met"]],
        ]
        for figure in result["figures"]
    ]
    parts = [f"## {result['title']}\n", table(["Figure", "Ours", "Beside it", "Target", ""], rows)]
    parts += [f"### {each['title']}\n\n{table(each['header'], each['rows'])}" for each in result["tables"]]
    return "\n".join([*parts, f"### Method\n\n{result['method']}\n"])


def markdown(results: Sequence[Result]) -> str:
    machines = "; ".join(dict.fromkeys(result["machine"] for result in results))
    head = f"{INTRODUCTION}\nMeasured on {machines}.\n\n![The main figures, beside their peers](chart.svg)\n"
    return "\n".join([head, *map(section, results)])


def chart(results: Sequence[Result]) -> str:
    shapes, y = [], 8
    for result in results:
        for figure in (figure for figure in result["figures"] if figure["chart"]):
            y += ROW
            title = escape(f"{result['title']}: {figure['name']} ({figure['unit']})")
            shapes.append(f'<text x="12" y="{y}" font-weight="bold">{title}</text>')
            values = {"dsh-tools": figure["ours"], **figure["peers"]}
            for name, value in values.items():
                y += ROW
                width = max(1, round(BARS * value / (max(values.values()) or 1)))
                colour = "#1f6feb" if name == "dsh-tools" else "#afb8c1"
                shapes += [
                    f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{escape(name)}</text>',
                    f'<rect x="{LABELS}" y="{y - 12}" width="{width}" height="15" fill="{colour}"/>',
                    f'<text x="{LABELS + width + 6}" y="{y}">{number(value)}</text>',
                ]
            y += ROW // 2
    size = f'width="{LABELS + BARS + 110}" height="{y + 8}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
