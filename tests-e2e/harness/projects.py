"""A small Python project for the cases to work on."""

from pathlib import Path

from .runner import HermesRunner


def write_shop(runner: HermesRunner, word: str, folder: Path = Path()) -> None:
    """`price` in pricing.py has one caller, in a file named after `word`. legacy.py has a namesake."""
    files = {
        "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
        "pricing.py": "def price(items):\n    return sum(items)\n",
        f"{word}.py": "from pricing import price\n\n\ndef checkout():\n    return price([1, 2])\n",
        "legacy.py": "def price(items):\n    return 0\n\n\nFREE = price([])\n",
        "check.py": (
            f"from {word} import checkout\n\n"
            "with open('result.txt', 'w') as result:\n    result.write(f'total {checkout()}')\n"
        ),
    }
    for path, text in files.items():
        runner.write(folder / path, text)
