"""The table of languages: their files, their projects and their syntax. No I/O."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

_ANYTHING, _NOTHING = "", "(?!)"
# \w lacks the combining marks that many scripts write names with.
NAME_CHARACTER = r"[\w\u0300-\u036f\u0900-\u0963\u0966-\u0eff]"

# An escaped quote opens nothing, or a string that never closes would be read again from each one.
_QUOTED = r"""\"(?<!\\")(?:\\.|[^"\\\n])*+"|'(?<!\\')(?:\\.|[^'\\\n])*+'"""
_SLASH_COMMENT = r"(?s)(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))"
TEST_PATH = re.compile(
    r"(^|/)(tests?|__tests__|spec|e2e)([-_][\w-]+)?/|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py)$"
    r"|([._](test|spec)|[a-z\d]Tests?)\.\w+$"
)
"""Found in the path of a file of tests, from the top of its checkout."""


class Key(str):
    """A dotted key in a TOML or JSON file, in which `*` stands for any one key."""


class Language(NamedTuple):
    """Syntax is given as regular expressions. The defaults suit most languages, and serve unknown ones."""

    name: str
    ids: Mapping[str, str]
    """LSP's language id for each extension."""
    markers: tuple[str, ...] = ()
    """Files that mark the root of a project. `*.ext` stands for any with that extension."""
    manifest: str = ""
    """The marker that names a project and its dependencies."""
    monorepo_marks: tuple[tuple[str, str], ...] = ()
    """A file, and a `Key` or a pattern in it, that makes one workspace of all the projects below."""
    configuration: str = _NOTHING
    """Matches the names of further files that a server reads only at its start."""
    related: tuple[str, ...] = ()
    """Extensions of files that can name this language's symbols, but that its server does not read."""
    dialects: tuple[tuple[str, str], ...] = ()
    """A pattern for paths, and the language id that these have whatever their extension."""
    interpreters: str = _NOTHING
    """Matches the `#!` line of a script in this language."""
    word: str = NAME_CHARACTER + "+"
    comment: tuple[str, ...] = ("//", "/*", "* ")
    """How a line that is only a comment begins."""
    literals: str = f"{_SLASH_COMMENT}|{_QUOTED}"
    """Matches each string, and each comment as the group `comment`."""
    imports: str = _NOTHING
    """Matches a whole statement that binds names defined elsewhere."""
    alias: str = r"\s+as\s+([\w$]+)"
    """Matches what follows a name in such a statement to give it another name."""
    declares: str = r"(?<![.])(?<!->)@|@\s*=(?!=)|\b(function|def)\s+[\w.]+@"
    """Must be found in a line that declares a name, with `@` in the name's place."""
    implicit: str = _NOTHING
    """Matches the names of what the language calls without naming it."""
    call: str = r"\s*(?:!|\?\.|(?:::)?<[^()]*>|\[[^()]*\])?\("
    """Matches what follows a name where it is called."""
    class_header: str = r"[^{;]*"
    """Matches a class from the start of its line to the end of its bases."""
    structural: str = _NOTHING
    """Found in the header of a type that others fulfil without naming it."""
    lexical_locals: bool = False
    """Whatever a function binds is out of reach of code that does not name the function."""
    overloads: bool = True
    """Two declarations of one name in one scope can be different symbols."""
    injected: str = _NOTHING
    """Found just above a function whose result a framework passes to parameters of the same name."""
    plain_rename: bool = False
    """Putting the new name in place of a reference is always right: there are no shorthand fields."""
    keywords: frozenset[str] = frozenset({"for", "function", "if", "return", "while"})
    is_code: bool = True
    """False for data and markup, whose keys are not looked up by name alone."""

    # Modules and imports.
    module_file: str = _NOTHING
    """Matches the name of a file that is imported under its folder's name."""
    package_file: str = ""
    """Where imports follow a search path, the file that makes a folder a package."""
    path_words: tuple[str, ...] = ()
    """Parts of a qualified name that are no folder's."""
    stub: str = _NOTHING
    """Found in the path of a file that only declares what another defines."""
    built: str = _NOTHING
    """Found in the path of a build product."""
    import_line: str = (
        r"(?!\s*(def|class|async|func|fn|function)\s)"
        r"(\s*from\s|[^(.]*($|#|//|/\*)|.*\bfrom\b|.*\}\s*=|\s*import\b)"
    )
    """Matches each line that could be a part of an import that spans several."""
    import_keywords: tuple[str, ...] = ()
    """What stands just before a package's name to import it."""
    guarded_import: str = _NOTHING
    """Matches an import that may be one of several alternatives. Its group is the module's name."""
    alias_prefix: str = r"\bas\s+"
    not_aliases: tuple[str, ...] = ("_",)
    default_export: str = _NOTHING
    """Stands before a name that importers may call what they like."""

    module_statement: str = r"\b(mod|require|require_relative|source|import|include)\b[\s('\"./\w]*"
    """Stands before the name of a module that a file brings in."""
    export_list: str = ""
    """The variable that lists a module's exports as strings."""
    folder_is_module: bool = False
    """The files of a folder share their names without imports."""
    top_level_name: str = _NOTHING
    """In such a language, matches a declaration that the folder shares. Its group is the name."""

    # Scopes and values.
    sigils: str = "#$"
    """May begin a name, and are left out when the name is asked for."""
    private_block: str = _NOTHING
    """Matches the first line of a top-level block whose own imports no other file can use."""
    block_scoped: str = r"\b(let|const|var)\s+(mut\s+)?"
    """Stands before a name that lives only in its block."""
    global_statement: str = _NOTHING
    assignment: str = r"\s*(:[^=]+)?=(?!=)"
    """Follows a name that is given a value."""
    function_value: str = (
        r"[=:]\s*(async\s*)?((function|func|lambda)\b|\($|(\([^)]{0,400}\)[^=]{0,400}+|\w+\s*)=>)"
    )
    """Found after the name of a variable that holds a function."""
    call_prefix: str = r"^\s*@([\w.]+\.)?|(?<![\w>])<|\bnew\s+"
    """Stands before a name that is called without brackets: a decorator, a tag or a constructor."""
    macro_call: str = ""
    """Matches the end of a macro's name and its opening bracket."""
    condition: str = ""
    """Matches an attribute that can switch code off, up to its name. Its group is what precedes that."""
    prototype: str = _NOTHING
    """Found in a line that declares a function without its body."""

    keyword_arguments: bool = False
    """A call can name a parameter, so a parameter's name is a part of what its function promises."""
    plain_decorators: frozenset[str] = frozenset()
    """Decorators that leave a function's parameters as they are."""
    injecting_decorators: frozenset[str] = frozenset()
    """Decorators under which a framework fills a function's parameters by their names."""
    test_function: str = _NOTHING
    """Matches the name of a function whose parameters a test runner fills by their names."""
    test_module: str = ""
    """The name of a module of tests inside an ordinary file."""
    checked: str = _NOTHING
    """Found in the path of a file whose compiler holds each name to the symbol that it resolves to."""
    reflection: str = _NOTHING
    """Found where code reaches a member through a string."""
    names_in_strings: bool = True
    """A string may name a symbol even where no reflection is in sight."""
    conventional_members: frozenset[str] = frozenset()
    """Ordinary names that the runtime looks for."""
    entry_points: frozenset[str] = frozenset({"main"})
    """Top-level functions that the runtime calls."""
    encoder: str = _NOTHING
    """Found in a file that turns the names of fields into the keys of stored data."""
    own_key: str = _NOTHING
    """Found in the line above a field, then its own from the name on, if its name is not its key."""
    doc_comment: str = _NOTHING
    """Begins each line of a comment whose fenced examples are run as tests."""
    printed: str = _NOTHING
    """Found in a string that holds how a symbol prints or is called, with `@` in the name's place."""
    collected_prefix: str = _NOTHING
    """Matches the start by which a test runner finds a name."""
    dispatched_prefix: str = _NOTHING
    """Matches the start by which a library's base class commonly finds a method."""
    own_name: str = ""
    """The attribute that holds a class's name."""
    prints_type_names: bool = False
    """A type's name is often in its values' text, and so in strings that tests compare."""

    # Types and their members.
    overrides_by_name: bool = False
    """A member overrides whatever has its name in a base class, and servers' renames do not follow that."""
    overrides_quietly: bool = False
    """The server renames overrides, but does not object if the base is a dependency's."""
    overrides_by_server: bool = False
    """`implementation` gives the methods that must keep step with a method."""
    constructors: tuple[str, ...] = ()
    private_member: str = _NOTHING
    """Matches the name of a member that no subclass can override."""
    own_attribute: str = _NOTHING
    """Stands before an attribute of the method's own object."""
    own_class: str = _NOTHING
    """Stands before the bracket of a call of the method's own class, which may be a subclass."""
    lookup_separator: str = ""
    """Joins a field's name to others in a keyword, as in `author__name__startswith`."""
    type_keyword: str = r"\b(class|interface|struct|trait|type)\b"
    subtype_keyword: str = r"\b(class|struct|impl)\b"
    type_alias: str = r"\s*(export )?type "
    member_block: str = _NOTHING
    """Matches a server's name for a block that adds members to a type. Its group is the type."""
    embedded: str = _NOTHING
    """Matches a line in a type's body that takes on another type's members. Its group is that type."""
    adopts: str = _NOTHING
    """Stands before a type's name where it takes on another type's members. Its group is that type."""
    field: str = ""
    """Follows the name of a member in braces, where a type or an object need not have a name."""
    member_access: str = r"\.|::|->"
    foreign_attribute: str = r"(?<!\bself)(?<!\bthis)(?<!\bcls)\."
    """Stands before an attribute of some other object than the method's own."""
    shorthand: tuple[str, str] = (r"(^|[{,])\s*", r"\s*([,}]|$)")
    """What stands before and after a name that is both a field and its value, unless `plain_rename`."""

    def module_name(self, path: str) -> str:
        """What other files import this one as."""
        folder, name = os.path.split(path)
        if re.fullmatch(self.module_file, name):
            return os.path.basename(re.sub("/(src|dist|build)$", "", folder))
        return name.partition(".")[0]

    def may_declare(self, line: str, col: int, word: str) -> bool:
        before, after = line[max(0, col - 200) : col], line[col + len(word) : col + len(word) + 200]
        marked = f"{before.replace('@', ' ')}@{after}"
        return bool(re.search(self.declares, marked)) and not line.lstrip().startswith(self.comment)


def _ids(language_id: str, extensions: str) -> dict[str, str]:
    return dict.fromkeys(extensions.split(), language_id)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_C_FAMILY_KEYWORDS = "break case continue else for if return switch"

PYTHON = Language(
    "Python",
    _ids("python", ".py .pyi .pyw"),
    markers=("pyproject.toml", "setup.py", "setup.cfg", "ty.toml", "pyrightconfig.json"),
    manifest="pyproject.toml",
    monorepo_marks=(
        ("pyproject.toml", Key("tool.uv.workspace")),
        ("pyproject.toml", Key("tool.hatch.envs.*.workspace.members")),
    ),
    related=(".pyx", ".pxd", ".ipynb", ".toml", ".cfg", ".ini", ".yaml", ".yml", ".html", ".j2", ".jinja"),
    interpreters=r"python|\buv run",
    comment=("#",),
    imports=r"(?m)(?:^|[;:])[ \t\f]*(?:from\b(?:[\w. \t]|\\\n){1,300}?)?\bimport\b(?:[ \t]|\\\n)*"
    r"(?:\((?:#.*|[^()#])*+\)?|(?:\\\n|[^\n;#])*)",
    implicit=r"__\w+__",
    class_header=r"[^(:]*(\([^)]*\))?",
    structural=r"\bProtocol\b",
    lexical_locals=True,
    overloads=False,
    injected=r"(?m)^[ \t]*@[\w.]*fixture\b",
    declares=r"\b(def|class|type)\s+@|^\s*([\w, ]+[,=]\s*)?@\s*([:=]|,[\w, ]*=)",
    plain_rename=True,
    keywords=_words(
        "False None True and as assert async await break class continue def del elif else except finally "
        "for from global if import in is lambda nonlocal not or pass raise return try while with yield"
    ),
    module_file=r"__init__\..*",
    package_file="__init__.py",
    path_words=("py",),
    stub=r"\.pyi$",
    import_keywords=("from ", "import "),
    guarded_import=r"\s+from\s+(?:[\w.]*\.)?(\w+)\s+import\s",
    private_block="(def|async def|class) ",
    global_statement=r"(?m)^[ \t]*global\s",
    literals=r"(?s)(?P<comment>#[^\n]*)|(\"{3}|'{3})(?:\\.|[^\\])*?(?:\2|\Z)|" + _QUOTED,
    export_list="__all__",
    keyword_arguments=True,
    plain_decorators=_words("abstractmethod classmethod final override property setter staticmethod"),
    injecting_decorators=_words("fixture command group hookimpl route"),
    test_function=r"test\w*",
    reflection=r"attr\(|attrgetter|methodcaller|globals\(|vars\(|__dict__|\bdir\(",
    conventional_members=_words(
        "fileno flush isatty keys read readable readinto readline seek seekable setup_class setup_method "
        "teardown_class teardown_method tell writable write"
    ),
    entry_points=frozenset(),
    printed=r"@\(|<function @",
    collected_prefix=r"test|Test|pytest_",
    dispatched_prefix=r"(clean|complete|depart|do|handle|help|on|resolve|validate|visit)_",
    own_name="__name__",
    prints_type_names=True,
    overrides_by_name=True,
    constructors=("__init__", "__new__"),
    private_member=r"__\w*[^_]_?",
    own_attribute=r"\b(self|cls)\.",
    own_class=r"\bcls|\btype\(self\)|\.__class__",
    lookup_separator="__",
)
TYPESCRIPT = Language(
    "TypeScript and JavaScript",
    _ids("typescript", ".ts .mts .cts")
    | _ids("javascript", ".js .mjs .cjs")
    | {".tsx": "typescriptreact", ".jsx": "javascriptreact"},
    markers=("package.json", "tsconfig.json", "jsconfig.json"),
    manifest="package.json",
    monorepo_marks=(
        ("package.json", Key("workspaces")),
        ("tsconfig.json", Key("references")),
        ("pnpm-workspace.yaml", _ANYTHING),
        ("lerna.json", _ANYTHING),
        ("nx.json", _ANYTHING),
    ),
    configuration=r"[tj]sconfig.*\.json",
    related=(".vue", ".svelte", ".astro", ".html", ".mdx"),
    interpreters=r"\b(node|deno|bun|tsx)\b",
    word=rf"(?:{NAME_CHARACTER}|\$)+",
    # The inner braces are those of a comment, such as `{@link name}`.
    imports=r"""\bimport\s(?:\{(?:[^{};]|\{[^{};]*\})*+\}|(?!\bimport\s)[^;'"(){}])*+['"]"""
    r"|\bexport\s+(?:type\s+)?\{[^{}]*\}"
    r"|\b(?:const|let|var)\s*(?:\{[^{}]*\}\s*=|[\w$]+\s*=\s*require\()",
    implicit="constructor",
    structural=r"\b(interface|type)\s",
    alias=r"(?:\s+as\s+|\s*:\s*)([\w$]+)",
    keywords=_words(f"{_C_FAMILY_KEYWORDS} catch class const do export function import let new var while"),
    module_file=r"index\..*",
    stub=r"\.d\.[cm]?ts$",
    built=r"^(?=.*/(dist|build|lib|out)/).*\.d\.ts$",
    not_aliases=("_", "default"),
    default_export=r"export\s+default\b[\w\s*]{0,200}|module\.exports\s*=[\w\s]{0,200}",
    literals=rf"{_SLASH_COMMENT}|{_QUOTED}|`(?<!\\`)(?:\\.|[^`\\])*+`",
    checked=r"\.[cm]?tsx?$",
    reflection=r"[\w)]\[",
    conventional_members=_words("then toJSON toString valueOf"),
    entry_points=frozenset(),
    overrides_quietly=True,
    field=r"\??(:|\([^()]*\):)",
)
GO = Language(
    "Go",
    _ids("go", ".go"),
    markers=("go.mod", "go.work"),
    manifest="go.mod",
    monorepo_marks=(("go.work", _ANYTHING),),
    configuration=r"go\.sum",
    related=(".tmpl", ".gohtml", ".s"),
    literals=f"{_SLASH_COMMENT}|{_QUOTED}|`[^`]*`",
    folder_is_module=True,
    top_level_name=r"(?m)^(?:(?:func(?: \([^()]*\))?|type|var|const) |\t(?=\w+(?: [\w.]+)? += ))(\w+)",
    checked=_ANYTHING,
    structural=r"\binterface\s*\{",
    names_in_strings=False,
    reflection=r"ByName\(",
    conventional_members=_words("As Is Unwrap"),
    entry_points=_words("init main"),
    encoder=r'"(encoding/(json|xml|gob)|(?=[^"\n]*(yaml|toml|mapstructure))[^"\n]*)"\n',
    own_key=r"\n([a-z_]|.*`)",
    printed=r"\w\.@",
    collected_prefix="Benchmark|Example|Fuzz|Test",
    embedded=r"\s+\*?(?:\w+\.)?(\w+)(?:\[.*\])?\s*(?:`|//|$)",
    overrides_by_server=True,
    plain_rename=True,
    keywords=_words(f"{_C_FAMILY_KEYWORDS} const defer func go import package range struct type var"),
)
RUST = Language(
    "Rust",
    _ids("rust", ".rs"),
    markers=("Cargo.toml", "rust-project.json"),
    manifest="Cargo.toml",
    monorepo_marks=(("Cargo.toml", Key("workspace")),),
    configuration=r"Cargo\.lock|build\.rs",
    imports=r"(?m)^[ \t]*(?:pub(?:\([^()]*\))?\s+)?use\s[^;]*;?",
    keywords=_words(
        "break const continue else enum fn for if impl let match mod pub return struct use while"
    ),
    module_file=r"(mod|lib)\.rs",
    path_words=("crate",),
    checked=_ANYTHING,
    # A lone apostrophe begins a lifetime.
    literals=_SLASH_COMMENT
    + r"""|\b[bc]?r(#*)".*?(?:"\2|\Z)|"(?<!\\")(?:\\.|[^"\\])*+"|'(?:\\[^']+|\\'|[^'\\])'""",
    encoder=r"derive\([^()]*(Serialize|Deserialize)",
    own_key=r"\brename\b|\bskip\b",
    doc_comment=r"\s*//[/!]",
    printed=r"@ \{|@\(|\{ .{0,200}@: ",
    macro_call=r"\w!\s*[(\[{]$",
    condition=r"(?m)^([ \t]*#!?\[)cfg(?=\((?!test\)))",
    test_module="tests",
    adopts=r"\bimpl\b.{0,200}?\b(\w+)(?:<[^=]{0,200}>)?\s+for\s+",
    member_block=r"impl\b.*\b(\w+)\W*",
)
C = Language(
    "C and C++",
    _ids("c", ".c") | _ids("cpp", ".h .cc .cpp .cxx .hh .hpp .hxx") | {".m": "objective-c"},
    markers=("compile_commands.json", "compile_flags.txt", ".clangd", "CMakeLists.txt", "meson.build"),
    monorepo_marks=tuple(
        (name, _ANYTHING) for name in ("CMakeLists.txt", "meson.build", "compile_commands.json")
    ),
    related=(".inc", ".inl", ".ipp", ".tcc", ".def", ".in", ".s", ".cu"),
    plain_rename=True,
    keywords=_words(f"{_C_FAMILY_KEYWORDS} char const do int sizeof static struct typedef void while"),
    prototype=r";\s*$",
    names_in_strings=False,
    reflection=r"\b(dlsym|GetProcAddress)\(",
    overrides_by_server=True,
)
JAVA = Language(
    "Java",
    _ids("java", ".java"),
    markers=("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"),
    monorepo_marks=(
        ("pom.xml", "<modules>"),
        ("settings.gradle", _ANYTHING),
        ("settings.gradle.kts", _ANYTHING),
    ),
    related=(".kt", ".groovy", ".scala", ".jsp", ".xml", ".properties"),
    word=TYPESCRIPT.word,
    imports=r"(?m)^import\s[^;]*;?",
    folder_is_module=True,
    top_level_name=r"\b(?:class|interface|enum|record)\s+(\w+)",
    checked=_ANYTHING,
    plain_rename=True,
    keywords=_words(f"{_C_FAMILY_KEYWORDS} catch class do import int new private public static void while"),
)
BASH = Language(
    "Bash",
    _ids("shellscript", ".sh .bash"),
    related=(".bats", ".zsh"),
    interpreters=r"\b(ba|da)?sh\b",
    word=r"(?<=[${])\w+|\w+(?:(?:-|::)\w+)*",
    comment=("#",),
    declares=r"\bfunction\s+@|@\s*\(\s*\)|@\+?=|\b(local|declare|readonly|for|read)\s.*@",
    call=_ANYTHING,
    # Its strings hold code.
    literals=r"(?m)(?P<comment>(?<!\S)#.*)",
    overloads=False,
    plain_rename=True,
    keywords=_words("case do done elif else esac fi for function if in then while"),
)

LANGUAGES = (
    PYTHON,
    TYPESCRIPT,
    GO,
    RUST,
    C,
    JAVA,
    BASH,
    Language(
        "C#",
        _ids("csharp", ".cs"),
        ("*.sln", "*.slnx", "*.csproj", "global.json", "Directory.Build.props"),
        monorepo_marks=(("*.sln", _ANYTHING), ("*.slnx", _ANYTHING)),
        related=(".cshtml", ".xaml"),
    ),
    Language("Kotlin", _ids("kotlin", ".kt .kts"), JAVA.markers, monorepo_marks=JAVA.monorepo_marks),
    Language("Scala", _ids("scala", ".scala .sc"), ("build.sbt", "build.mill")),
    Language("Swift", _ids("swift", ".swift"), ("Package.swift",)),
    Language("Dart", _ids("dart", ".dart"), ("pubspec.yaml",)),
    Language("Zig", _ids("zig", ".zig"), ("build.zig",)),
    Language("PHP", _ids("php", ".php"), ("composer.json",), related=(".twig", ".phtml")),
    Language("Ruby", _ids("ruby", ".rb .rake"), ("Gemfile",), related=(".erb",), comment=("#",)),
    Language("Lua", _ids("lua", ".lua"), (".luarc.json",), comment=("--",)),
    Language(
        "Elixir",
        _ids("elixir", ".ex .exs"),
        ("mix.exs",),
        monorepo_marks=(("mix.exs", r"(?m)^[^#\n]*\bapps_path:"),),
        related=(".heex",),
        comment=("#",),
    ),
    Language(
        "Haskell",
        _ids("haskell", ".hs"),
        ("cabal.project", "stack.yaml", "*.cabal"),
        monorepo_marks=(("cabal.project", _ANYTHING), ("stack.yaml", _ANYTHING)),
        comment=("--",),
    ),
    Language("OCaml", _ids("ocaml", ".ml .mli"), ("dune-project",), comment=("(*",)),
    Language(
        "Clojure",
        _ids("clojure", ".clj .cljs .cljc"),
        ("deps.edn", "project.clj", "shadow-cljs.edn", "bb.edn"),
        word=r"[\w*+!?<>=-]+",
        comment=(";",),
    ),
    Language("R", _ids("r", ".r"), ("DESCRIPTION",), word=r"[\w.]+", comment=("#",)),
    Language("Fortran", _ids("fortran", ".f90 .f95 .f03 .f08"), ("fpm.toml",), comment=("!",)),
    Language("Svelte", _ids("svelte", ".svelte"), ("package.json",), related=(".ts", ".js"), is_code=False),
    Language("Terraform", _ids("terraform", ".tf"), comment=("#",), is_code=False),
    Language("YAML", _ids("yaml", ".yaml .yml"), comment=("#",), is_code=False),
    Language(
        "JSON",
        {".json": "json", ".jsonc": "jsonc"},
        dialects=(
            (r"/([tj]sconfig[^/]*|\.vscode/[^/]*|\.?devcontainer|\.eslintrc|pyrightconfig)\.json$", "jsonc"),
        ),
        is_code=False,
    ),
    Language("CSS", {".css": "css", ".scss": "scss", ".less": "less"}, word=r"[\w-]+", is_code=False),
)
