import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_loopguard.host import catalog

from .samples import PROMPT

GUIDE = f"  skill-environment:\n    - hev-guide: {catalog.GUIDE_DESCRIPTION}\n"


def block(index):
    return f"You are Hermes.\n<available_skills>\n{index}</available_skills>\nCarry on."


def test_a_category_goes_with_its_last_skill_and_a_description_with_its_skill():
    expected = block("  ops: Running things\n    - deploy: Ship it\n" + GUIDE)
    assert catalog.narrowed(PROMPT, frozenset({"deploy"})) == expected
    assert "at\nsome length\n" in catalog.narrowed(PROMPT, frozenset({"rollback"}))


def test_categories_listed_by_name_only():
    prompt = block("  art [names only]: a, b, c\n  web/x [names only]: d\n")
    assert catalog.narrowed(prompt, frozenset("ac")) == block("  art [names only]: a, c\n" + GUIDE)


names = st.text("abc-é_", min_size=1, max_size=4).filter(lambda name: name[0] != "-")


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(names, st.sets(names, min_size=1), min_size=1), st.frozensets(names))
def test_exactly_the_shown_skills_remain(categories, shown):
    index = "".join(
        f"  {category}:\n" + "".join(f"    - {name}: does: {name}\n" for name in sorted(skills))
        for category, skills in categories.items()
    )
    narrowed = catalog.narrowed(block(index), shown)
    assert catalog.listed_names(narrowed) == set().union(*categories.values()) & shown | {"hev-guide"}
    assert narrowed.startswith("You are Hermes.\n")
    assert narrowed.endswith("\nCarry on.")


@pytest.mark.parametrize(
    "build",
    [
        lambda text: {"messages": [{"role": "system", "content": text}, {"role": "user", "content": "x"}]},
        lambda text: {"messages": [{"role": "developer", "content": [{"text": text, "cache_control": {}}]}]},
        lambda text: {"system": [{"type": "text", "text": text}, {"cachePoint": {}}], "messages": []},
        lambda text: {"system": text},
        lambda text: {"instructions": text, "input": [{"type": "function_call"}]},
    ],
)
def test_every_providers_system_prompt_changes_and_the_original_does_not(build):
    original = build("x")
    before = copy.deepcopy(original)
    assert catalog.with_system_text(original, str.upper) == build("X")
    assert original == before


@pytest.mark.parametrize("prompt", [PROMPT, "<available_skills>\n  ops:\n    - deploy: x\nCarry on."])
def test_hiding_needs_no_known_layout(prompt):
    hidden = catalog.hidden(prompt, r"C:\1 broke")
    assert "deploy" not in hidden
    assert r"C:\1 broke" in hidden
    assert hidden.endswith("Carry on.")


def test_only_the_user_invokes_a_skill():
    note = '[IMPORTANT: The user has invoked the "sonnet" skill, so]\n\n[Skill directory: /s/a b]\nmore'
    assert catalog.invoked_skills({"messages": [{"role": "user", "content": note}]}) == {"sonnet", "/s/a b"}
    others = [
        {"role": "assistant", "content": note},
        {"role": "tool", "content": note},
        {"role": "user", "content": [{"type": "tool_result", "content": note}]},
    ]
    assert catalog.invoked_skills({"messages": others}) == set()
