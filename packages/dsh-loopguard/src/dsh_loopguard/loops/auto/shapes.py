"""Read from a prompt's wording the simplest shape that can finish and verify it. No I/O."""

import re
from dataclasses import dataclass
from enum import Enum

from ...settings import MOST_ATTEMPTS
from .instructions import Wording, instructions_in


class Shape(Enum):
    DIRECT = "DIRECT"
    LOOP = "LOOP"
    GRAPH = "GRAPH"
    LOOP_GRAPH = "LOOP+GRAPH"

    @classmethod
    def of(cls, *, loops: bool, graph: bool) -> "Shape":
        return (cls.LOOP_GRAPH if graph else cls.LOOP) if loops else cls.GRAPH if graph else cls.DIRECT

    @property
    def loops(self) -> bool:
        return self in (Shape.LOOP, Shape.LOOP_GRAPH)

    @property
    def graph(self) -> bool:
        return self in (Shape.GRAPH, Shape.LOOP_GRAPH)


@dataclass(frozen=True, slots=True)
class Reading:
    shape: Shape
    ambiguous: bool = False
    """DIRECT by the rules, but worth one question to a model."""
    cap: int | None = None
    checks: tuple[str, ...] = ()
    may_loop: bool = True
    may_fan_out: bool = True
    pause_each_attempt: bool = False
    may_change_tests: bool = False
    durable: bool = False
    """The graph is to survive restarts."""


_WORDS = (
    "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen"
    "|seventeen|eighteen|nineteen|twenty"
)
_NUMBERS = _WORDS.split("|")
_COUNT = rf"(\d{{1,6}}|{_WORDS})"
_TRIES = r"(?:attempts?|tr(?:y|ies)|iterations?|rounds?|passes|retries)"
_AGENTS = r"(?:sub-?agents?|agents|workers|researchers)"
_REVIEWER = r"(?:reviewer|verifier|critic|fact-?checker|(?:sub-?)?agent)"
_ITEM = r"[^,]{1,60}"
_PASSES = r"(?:pass(?:es|ing)?|succeeds?|green|clean(?:ly)?|compiles?|builds|validates?|exits?|returns? 0)"
_GATE = (
    r"(?:(?:all|of|the|these|those|this|that|my|our|every|remaining|existing|failing|failed|broken|red|unit"
    r"|integration|e2e|whole|entire|\d+) ){0,5}(?:test suite|test cases|tests?|specs|suite|build|ci|pipeline"
    r"|checks|linter|lint|pytest|mypy|tsc|eslint|type ?check(?:er)?)"
)
_CLAUSE = r"(?:^|, |: |\band |\bthen |\bplease |\bpls )"


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(rf"\b(?:{pattern})(?!\w)" for pattern in patterns))


_CAP = _any(
    rf"(?:after|at most|up to|max(?:imum)?(?: of)?|no more than|within|you have|cap(?:ped)?(?: it)? at|limit"
    rf"(?: it| yourself)? to) {_COUNT} (?:\w+ )?{_TRIES}",
    rf"(?:try|retry|repeat|loop|iterate)\b[^,]{{0,40}}?(?:at most|up to|no more than) {_COUNT} times",
    rf"{_COUNT} {_TRIES} (?:max(?:imum)?|at most)",
    rf"(?:max[ _-]{_TRIES}|cap)(?: of|:| =|=)? ?{_COUNT}",
)
_TIMES = _any(rf"(?:at most|up to|no more than) {_COUNT} times")
_ASKS_FOR_LOOP = _any(r"(?:use|run|as|in) a (?:bounded|verification) loop", r"^loop(?= until|:| on)")
_UNTIL_MEASURABLE = _any(
    rf"(?:until|till)\b.{{0,80}}\b{_PASSES}",
    r"(?:until|till)\b.{0,50}\b(?:no|zero|0) (?:\w+ ){0,2}(?:errors|failures|warnings|gaps|issues|findings)",
    r"(?:until|till)\b.{0,50}\b(?:coverage|score|accuracy|latency|size)\b.{0,30}\d\w*",
    r"(?:until|till) the (?:\w+ )?(?:reviewer|verifier|critic|judge) (?:approves|accepts|signs|is satisfied)",
    rf"(?:until|till) (?:it|they|this|that|everything|all|{_GATE})(?:'s|'re| is| are)? "
    r"(?:all |finally |actually )?"
    r"(?:works?|working|fixed|runs)(?=$|,| again| and| but| correctly| properly| without)",
    r"(?:until|till)\b.{0,50}\b(?:stops? (?:failing|complaining|crashing)|no longer fails?"
    r"|(?:nothing|none) fails?)",
    r"(?:until|till)\b.{0,30}\b(?:errors?|failures?|warnings?) (?:is|are) (?:all )?(?:gone|fixed|resolved)",
    rf"(?:until|till) {_GATE} (?:is|are) happy",
)
# The order may stand in the next sentence, which is the next line.
_BROKEN_SO_MEND = (
    rf"{_GATE} (?:(?:is|are) (?:still )?(?:red|broken|failing)|fails?)\b.{{0,40}}(?:, |\n)"
    r"(?:(?:can|could) you )?(?:please )?"
    r"(?:fix (?:it|them)|(?:get|make) (?:it|them) (?:green|pass|passing))(?=$|,| again| please)"
)
# Orders whose whole point is that a check comes to pass. "Make sure that the tests pass" is only a reminder.
_GETS_TO_PASS = re.compile(
    rf"{_CLAUSE}(?:"
    rf"(?:make|get) (?:{_GATE}|⟦\d+⟧)(?: in \S+)? (?:to |back to |go )?(?:pass|passing|green|succeed)"
    r"(?=$|,| again| and| without| but| on | in | please| for me)"
    rf"|fix {_GATE}(?: failures?)?(?=$|,| please| in | and | that (?:are )?(?:fail|br[eo]))"
    rf"|fix\b.{{0,60}}\bso (?:that )?(?:{_GATE}|⟦\d+⟧) (?:all )?"
    r"(?:pass(?:es)?|(?:is|are|go|goes) green|succeeds?)"
    r"(?=$|,| again| and)"
    rf"|(?:re-?)?run (?:{_GATE}|⟦\d+⟧)(?:,| and|, and|,? then) fix "
    r"(?:(?:any|all|the) )*(?:failures|errors|(?:what|any|every)\w* (?:that )?(?:fails|breaks|is failing))"
    rf"|{_BROKEN_SO_MEND})"
)
_REPORT_THEN_ORDER = re.compile(f"^{_BROKEN_SO_MEND}", re.MULTILINE)
_CHANGES_TESTS = _any(
    r"(?:add|writ|rewrit|creat|updat|chang|edit|modif|adjust|adapt|correct|refactor|port|migrat|convert|renam"
    r"|remov|delet|extend|regenerat|improv)(?:e|y|ing|ying)? "
    r"(?:(?!until|till|so |to |for |make|get|(?:re-?)?run|that|while|if |when|against|keep|leav|ensur|check"
    r"|verif|confirm|caus|behind|break|fix)\S+ ){0,5}?"
    r"(?:tests?|specs?|snapshots?|assertions?|fixtures?|\S*(?:test_|[._](?:test|spec)\.|tests?/)\S*)"
    r"(?! (?:\w+ )?pass)",
    r"(?:tests?|assertions?|snapshots?) (?:(?:itself|themselves) )?(?:is|are) "
    r"(?:wrong|outdated|out of date|stale|obsolete)",
    r"tests? (?:may|can|should|must|needs? to) be (?:changed|updated|edited|rewritten)",
    r"fix the tests? (?:itself|themselves)",
)
_TESTS_NOT_CODE = re.compile(rf"{_CLAUSE}fix the tests?,? not the \w+")
# A prohibition reaches to the end of its clause, or of its list: "do not skip, edit or delete tests".
_NO_PERMISSION = re.compile(
    r"\b(?:\w+n't|not|no|never|cannot|without|avoid|refrain|instead of|rather than)\b"
    r"(?:[^()]{0,200}\bn?or\b|(?:(?: \w+)?,)*)[^,()]*"
    r"|(?:^|,)[^,]*\b(?:is|are|would be) (?:not|forbidden|prohibited|off.limits|cheating)\b"
    r"|^(?:i|we)(?:'m|'ll|'re| am| will| are| was| were)\b[^,]*"
)
_WORK = _any(
    r"(?:fix|improv|iterat|repeat|retr|tr|keep|refactor|debug|work|revis|rework|rewrit|tweak|tun"
    r"|optimi[sz]|edit"
    r"|patch|updat|implement|migrat|port|add|loop|rerun|re-run|run|redo|continu|adjust|chang|resolv|reduc"
    r"|upgrad|clean|go|do|carry on|hammer|shrink)(?:e|y|ing)?",
    r"(?:don't|do not) (?:stop|give up|come back)",
)
_WAITING = _any(
    r"(?:wait|hold|sleep|poll|watch|block|postpone|skip|remind|disable)\w*",
    r"^(?:don't|do not|never)(?! stop| give up| come back)",
)
_RETRYING = _any(
    r"^(?:keep (?:\w+ing|at)|iterate|retry|repeat|try|fix|improve|revise|refine|polish|get|make)"
)
# "Fix the client to retry at most 3 times" is about the client. A cap on the agent is a clause of its own.
_CAP_CLAUSE = re.compile(rf"(?:^|[,(:–—] ?|but )(?:(?:and|stop|give up|in|use|take) )*(?:{_CAP.pattern})")
_MAYBE_LOOP = _any(
    r"until|till|iterate|iteratively|keep (?:\w+ing|at it)|as many times",
    rf"(?:make|get|ensure|so)\b.{{0,50}}\b{_PASSES}",
)
_NO_LOOP = _any(
    r"(?:don't|do not|never|no need to) (?:loop|iterate|retry|keep trying)",
    r"(?:no|without) (?:loop(?:s|ing)?|iterat\w+|retr(?:y|ies|ying))(?=$|,| and| or| please)",
    r"(?:in|just|only) (?:one|a single) (?:shot|go|pass|attempt|try)|answer directly"
    r"|try (?:it )?(?:only )?once",
)
_ASKS_FOR_GRAPH = _any(
    r"(?:use|using|with|spawn|launch|to|across|have|via) (?:\w+ ){0,2}sub-?agents",
    rf"(?:use|using|spawn|launch|across|have|to) (?:\w+ )?(?:parallel|separate|independent) "
    rf"(?!workers (?:for|in) ){_AGENTS}",
    r"(?:use|as|run) a (?:task|dependency|agent) graph|^use a graph(?=$|:|,| for this| to (?:research|do))"
    r"|^fan (?:\w+ )?out",
    rf"(?:have|get|use|let|ask|with|by) an? (?:independent|separate|fresh|fresh-context|second) {_REVIEWER}",
)
_STUDY = (
    r"(?:research|investigate|audit|evaluate|analy[sz]e|survey|benchmark|assess|look into|study|review"
    r"|compare)"
)
_BRANCHES = _any(
    rf"{_STUDY} {_ITEM}(?:,{_ITEM}){{1,50}}\b(?:and|or) \S+",
    rf"{_STUDY} (?:the |these |all |our )*(?:top )?(?:each|[3-9]|{'|'.join(_NUMBERS[2:10])})",
    rf"{_STUDY}\b.{{0,100}}\b(?:in parallel|independently|separately)",
)
_SIDE_BY_SIDE = _any(
    rf"(?:research|investigate|audit) (?!how|why|wh[aeio]){_ITEM}(?:,{_ITEM}){{1,50}}"
    r" in parallel(?=$|,| and| then)"
)
_REPEATS_UNTIL = _any(r"(?:iterate|repeat|loop|keep going)(?: it| this| that)? (?:until|till)")
_DURABLE_WORK = r"(?:durable|restart-(?:safe|proof)),? (?:[\w-]+ )?(?:workflow|graph)"
_ENDS_THERE = r"(?=$|[,:]| (?:to|for|that|which|so|and|with)\b)"
_ASKS_FOR_DURABLE = _any(
    rf"^(?:use|set up|start|run|create|build|make|(?:i|we) (?:need|want)) an? {_DURABLE_WORK}{_ENDS_THERE}",
    rf"^(?:run|do|make|treat) (?:it|this|that)(?: \w+)? (?:as |in )?an? {_DURABLE_WORK}{_ENDS_THERE}",
    rf"^{_STUDY}\b.{{0,200}}\b(?:as|in|using) an? {_DURABLE_WORK}{_ENDS_THERE}",
)
# A durable workflow is also a thing that programmers write, and one that people ask about.
_ABOUT_SOFTWARE = _any(
    r"temporal|airflow|inngest|prefect|dagster|restate|dbos|langgraph|celery|n8n|step functions|azure"
    r"|cloudflare|vercel|github actions|engine|sdk|library|framework|python|typescript|java|class|function"
    r"|endpoint|handler|example|diagram|what|which (?:one|tool)|how"
)
_SURVIVES = _any(
    r"(?:^it|^this|so it|work|workflow|graph|run) (?:(?:must|should|has to|needs to|can|that) )?survives? "
    r"(?:an? )?(?:\w+ )?(?:restarts?|reboots?)",
    r"(?:use|using|via|(?:it|this) on) (?:the |hermes'? )?kanban(?: board)?(?=$|,| for this| so)",
)
_NOT_DURABLE = _any(r"(?:no|not|without|never|don't)(?: use| using| on| via)?(?: the)? kanban")
_VERIFIED = _any(r"verify|cross-?check|fact-?check|validate|corroborate")
_MAYBE_GRAPH = _any(
    r"(?:research|investigate|audit)\b.{0,200}(?:,| and).{0,100}",
    r"in parallel",
    r"(?:parallel|separate|independent) workers",
)
_NO_GRAPH = _any(
    rf"(?:no|without|(?:don't|do not|never) (?:use|spawn))(?: any| a)? (?:{_AGENTS}|graphs?|delegation)",
    r"(?:don't|do not|never) (?:delegate|fan out)|do (?:it|this) (?:all )?yourself|answer directly",
)
_CHECKPOINT = _any(
    rf"(?:ask me|with me|show me|my \w+|pause|stop|checkpoint|check in)\b.{{0,30}}\b(?:(?:after"
    rf"|before) (?:each|every)"
    rf"|between) (?:\w+ )?{_TRIES}",
    rf"(?:after|before) (?:each|every) {_TRIES},? (?:ask|check|pause|stop|wait)",
)


def read_prompt(prompt: str) -> Reading:
    wording = instructions_in(prompt)
    may_loop, may_fan_out = not wording.mentions(_NO_LOOP), not wording.mentions(_NO_GRAPH)
    loops = may_loop and (
        wording.asks_for(_ASKS_FOR_LOOP)
        or any(map(_works_until_measurable, wording.instructions))
        or any(map(_gets_to_pass, wording.instructions))
        or bool(_REPORT_THEN_ORDER.search("\n".join(wording.sentences)))
        or (wording.asks_for(_CAP_CLAUSE) and wording.asks_for(_RETRYING))
    )
    says_durable = wording.mentions(_ASKS_FOR_DURABLE)
    graph = may_fan_out and (
        (says_durable and not wording.mentions(_ABOUT_SOFTWARE))
        or wording.asks_for(_ASKS_FOR_GRAPH)
        or wording.asks_for(_SIDE_BY_SIDE)
        or (wording.asks_for(_BRANCHES) and wording.asks_for(_VERIFIED))
    )
    repeats = graph and (wording.asks_for(_UNTIL_MEASURABLE) or wording.asks_for(_REPEATS_UNTIL))
    loops = loops or (may_loop and repeats)
    durable = graph and (says_durable or wording.mentions(_SURVIVES))
    hints_at_loop = any(
        _MAYBE_LOOP.search(each) and not _WAITING.match(each) for each in wording.instructions
    )
    unsure = (may_loop and (hints_at_loop or wording.asks_for(_CAP_CLAUSE))) or (
        may_fan_out and wording.asks_for(_MAYBE_GRAPH)
    )
    return Reading(
        Shape.of(loops=loops, graph=graph),
        ambiguous=unsure and not (loops or graph),
        cap=_cap(wording, _CAP) or _cap(wording, _TIMES),
        checks=wording.checks,
        may_loop=may_loop,
        may_fan_out=may_fan_out,
        pause_each_attempt=wording.mentions(_CHECKPOINT),
        may_change_tests=any(_changes_tests(wording.with_paths(each)) for each in wording.sentences),
        durable=durable and not wording.mentions(_NOT_DURABLE),
    )


def _changes_tests(sentence: str) -> bool:
    allowed = ",".join(_NO_PERMISSION.sub(",", part) for part in sentence.split(" but "))
    clauses = re.split(r"[,(]", allowed)
    return bool(_TESTS_NOT_CODE.search(sentence)) or any(map(_CHANGES_TESTS.search, clauses))


def _gets_to_pass(sentence: str) -> bool:
    return bool(_GETS_TO_PASS.search(sentence)) and not _WAITING.match(sentence)


def _works_until_measurable(sentence: str) -> bool:
    until = _UNTIL_MEASURABLE.search(sentence)
    if not until:
        return False
    action = sentence[: until.start()] or sentence[until.end() :]
    return bool(_WORK.search(action)) and not _WAITING.search(action)


def _cap(wording: Wording, pattern: re.Pattern[str]) -> int | None:
    for sentence in wording.instructions:
        if match := pattern.search(sentence):
            word = next(filter(None, match.groups()))
            count = int(word) if word.isdecimal() else _NUMBERS.index(word) + 1
            return max(1, min(count, MOST_ATTEMPTS))
    return None
