"""Find what a prompt orders, as against what it quotes, asks or describes. No I/O."""

import re
from dataclasses import dataclass

_READ_CHARS = 8_000
_FENCED = re.compile(r'(```|~~~|""").*?(?:\1|\Z)', re.DOTALL)
_QUOTED = re.compile(
    r"""(?P<opening><\w+>|[“«])
    |^(?:[ ]*>|[ ]{4}(?![ ]*[-*\d])|\t)[^\n]*
    |`(?P<code>[^`\n]+)`|"(?P<quote>[^"]*)"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w))*['’](?!\w)""",
    re.MULTILINE | re.VERBOSE,
)
_CLOSING = re.compile(r"</\w+>|[”»]")
_CLOSING_QUOTES = {"“": "”", "«": "»"}
_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!/\.\.\.)\s+|\n+")
_COURTESY = re.compile(
    r"^(?:\[[^\]]{1,40}\]|[-*\d.)\s]+|(?:please|now|then|next|and|but|also|ok|okay|so|hey|hi|just|finally"
    r"|first|pls|plz|go ahead and)\b,?"
    r"|(?:can|could|would|will) you\b|i(?: want| need|'d like| would like) you to\b|let's\b)+"
)
_MISSPELT = re.compile(r"\b(?:untill|til|dont)\b")
_NOT_AN_ORDER = re.compile(
    r"(?:why|what|how|who|whom|whose|which|where|when (?:is|do|does|did|should|will)|is|are|was|were|does|did"
    r"|do (?:i|we|you|they)|should|can|could|would|will|has|have (?:i|we|you)|explain|describe|define|tell me"
    r"|show me how|teach|remind|i|we|he|she|they|it|my|our|his|her|their|the|this|that|these|there|a|an"
    r"|yesterday|last)\b"
)
# What follows such an opening is the material to work on, quoted or not.
_MATERIAL = re.compile(
    r"\b(?:summari[sz]e|translate|proofread|paraphrase|rephrase|reword|rewrite|shorten|classify|correct"
    r"|explain"
    r"|reply to|grammar|typos?|spelling|says?|said|wrote|titled?|called)\b[^:\n.]{0,80}:.*",
    re.DOTALL | re.IGNORECASE,
)
# The behaviour of a thing to be made is no order to the agent.
_SPECIFICATION = re.compile(
    r"\b(?:write|create|draft|build|implement|generate|compose|design|add|make|give me"
    r"|show me) (?:me )?(?:an?|some)\b"
    r".{0,60}?\b(?:that|which|about|on how|saying|telling|asking|explaining|where|(?:script|function|loop"
    r"|program) to|(?:paragraph|post|essay|article|note|section|page|guide) on)\b.*"
    r"|\bto (?:say|mention|explain|state|note) that\b.*"
)
_RUNNERS = (
    "pytest|tox|nox|mypy|pyright|ruff|flake8|eslint|tsc|jest|vitest|rspec|phpunit|ctest|shellcheck|make"
)
_COMMAND = re.compile(rf"(?:{_RUNNERS})|true|false|\.?\.?/\S+|(?:\w+=\S* )*[\w./!\[-]+ (?![=<>!]=? ).+")
_SPAN = r"⟦\d+⟧"
_SPANS = rf"{_SPAN}(?:(?:,| and|, and) {_SPAN}){{0,30}}"
_BARE_COMMAND = (
    rf"(?:(?:python3? -m )?(?:{_RUNNERS})|go (?:test|vet|build))(?: -[\w-]+| [\w.-]*/[\w./:-]*| \w+\.py)*"
    r"|(?:make|cargo|npm run) [\w:-]+"
    r"|(?:npm|pnpm|yarn) test|ruff check|\./[\w./-]+"
)
_REQUIRES = re.compile(
    r"\b(?:until|till|must|should|sure|ensure|so|make|get|checks?|verify|test|validate)\b", re.IGNORECASE
)
_NAMED_CHECK = re.compile(
    rf"(?:({_SPANS})|(?<=until )({_BARE_COMMAND})) (?:both |all |should |must |to )?"
    r"(?:pass(?:es)?|succeeds?|exits? (?:with )?(?:code )?(?:0|zero|cleanly|successfully)|returns? 0"
    r"|(?:is|are|runs?|comes? back) (?:green|clean|passing)|reports? (?:no|zero|0))\b"
    rf"|\b(?:checks?(?: is| are)?:?|(?:verify|check|test|validate)(?: it| this)? (?:with|using"
    rf"|by running)) ({_SPANS})"
    rf"|\b(?:run|rerun|re-run|running) ({_SPANS})(?=.{{0,60}}\buntil (?:it|they) (?:pass|succeed|exit"
    rf"|is green))"
    rf"|\b(?:tests|suite|build|linter) (?:pass(?:es)? )?\(({_SPANS})\)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Wording:
    sentences: tuple[str, ...]
    """In lower case, without quotations or code."""
    instructions: tuple[str, ...]
    """Those sentences that tell the agent to do something."""
    checks: tuple[str, ...]
    """The commands that the prompt says must pass."""
    spans: tuple[str, ...]
    """The quotations and code, each of which a sentence shows as its number: ⟦0⟧."""

    def with_paths(self, sentence: str) -> str:
        """Put back the spans that are one word, as a file's name is."""

        def restored(found: re.Match[str]) -> str:
            span = self.spans[int(found[0][1:-1])]
            return span.lower() if len(span.split()) == 1 else found[0]

        return re.sub(_SPAN, restored, sentence)

    def mentions(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.search, self.sentences))

    def asks_for(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.search, self.instructions))


def instructions_in(prompt: str) -> Wording:
    text = _FENCED.sub("\n", prompt).replace("⟦", "[").replace("\r", "")
    if len(text) > _READ_CHARS:  # Orders stand before or after a long paste.
        text = f"{text[: _READ_CHARS // 2]}\n{text[-_READ_CHARS // 2 :]}"
    text, spans = _set_aside(text)
    text = _MATERIAL.sub("", text.replace("’", "'"))
    sentences = tuple(filter(None, map(_bare, _SENTENCE_END.split(text))))
    instructions = tuple(_SPECIFICATION.sub("", each) for each in sentences if not _NOT_AN_ORDER.match(each))
    return Wording(sentences, instructions, _checks(text, spans), tuple(spans))


def _set_aside(text: str) -> tuple[str, list[str]]:
    """The text with a number for each quotation, and what they hold."""
    # Without this, each opening that is never closed would cost a search to the end.
    last_closing = {found[0]: found.start() for found in _CLOSING.finditer(text)}
    kept: list[str] = []
    spans: list[str] = []
    copied = end = 0
    while quoted := _QUOTED.search(text, end):
        end = quoted.end()
        if opening := quoted["opening"]:
            closing = _CLOSING_QUOTES.get(opening) or f"</{opening[1:]}"
            if last_closing.get(closing, -1) < end:
                continue
            end = text.index(closing, end) + len(closing)
        kept.append(f"{text[copied : quoted.start()]}⟦{len(spans)}⟧")
        spans.append(quoted["code"] or quoted["quote"] or "")
        copied = end
    return "".join([*kept, text[copied:]]), spans


def _bare(sentence: str) -> str:
    sentence = " ".join(sentence.lower().split())
    sentence = _MISSPELT.sub(lambda found: "don't" if found[0] == "dont" else "until", sentence)
    return _COURTESY.sub("", sentence).strip(" .!?;")


def _checks(text: str, spans: list[str]) -> tuple[str, ...]:
    commands = []
    requirements = filter(_REQUIRES.search, _SENTENCE_END.split(text))
    for match in _NAMED_CHECK.finditer("\n".join(requirements)):
        named = next(filter(None, match.groups()))
        commands += [spans[int(number)].strip() for number in re.findall(r"⟦(\d+)⟧", named)] or [named]
    return tuple(dict.fromkeys(command for command in commands if _COMMAND.fullmatch(command)))
