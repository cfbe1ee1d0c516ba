"""The servers for data and markup, which are asked about one file at a time."""

import pytest

from .helpers import Project

pytestmark = pytest.mark.slow

# A file, a clean text with a symbol named `greet`, and a text with an error in its second line.
SAMPLES = {
    "yaml-language-server": ("a.yaml", "greet: 1\n", "greet: 1\ngreet: 2\n"),
    "vscode-json-language-server": ("tsconfig.json", '// ours\n{"greet": 1}\n', '{"greet":\n,}\n'),
    "vscode-css-language-server": ("a.css", ".greet { color: red }\n", ".greet {\n  color: ; }\n"),
    "svelteserver": ("A.svelte", "<script>\nexport function greet() {}\n</script>\n", "<p></p>\n{/if}\n"),
}


@pytest.mark.parametrize("server", SAMPLES)
def test_symbols_diagnostics_and_no_litter(tmp_path, server):
    name, clean, broken = SAMPLES[server]

    def error_lines(text):
        result = project.write({name: text}).ask("diagnostics", file=name)
        assert result.keys() == {"diagnostics"}, result
        return {each["l"] for each in result["diagnostics"] if each["sev"] == "e"}

    with Project(tmp_path, server) as project:
        assert [error_lines(text) for text in (clean, broken, clean)] == [set(), {2}, set()]
        assert any("greet" in each["n"] for each in project.ask("symbols", file=name)["symbols"])
    assert list(project.contents()) == [name]
