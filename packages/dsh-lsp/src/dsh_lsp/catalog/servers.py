"""The built-in language servers, in order of preference. Data only."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, NamedTuple

from ..project.languages import LANGUAGES, Language
from . import launch_options, python_setup
from .launch_options import LaunchOptions, Project


class Signal(NamedTuple):
    method: str
    pattern: str
    """Searched for in the notification's parameters, as JSON."""


class Follows(Enum):
    """The changes on disk that a server takes in before its next answer. Any other change restarts it."""

    EVERYTHING = auto()
    EDITS_AND_NEW_FILES = auto()
    EDITS = auto()
    NEW_FILES = auto()
    NOTHING = auto()


@dataclass(frozen=True, slots=True)
class Server:
    name: str
    language: Language
    command: tuple[str, ...]
    install: str
    tested: bool = False
    """It passes the conformance suite, and the fields below tell all its habits. Others get more patience."""
    ready: Signal | None = None
    """Until this comes, its answers are short."""
    leaks_progress: bool = False
    """It begins progress reports that it never ends, so they tell nothing."""
    follows: Follows = Follows.EDITS
    rescan: Mapping[str, Any] | None = None
    """The command that makes it look for new files now, which its own watcher would do a second later."""
    reads_closed_files: bool = False
    """It answers for a file that was never opened."""
    answers_are_final: bool = False
    """It does nothing in the background, so it gives the same answer until it is told of a change."""
    loads_projects_on_open: bool = False
    """It knows only the projects that have a file open."""
    splits_declarations: bool = False
    """A symbol has a prototype and a body, and `definition` leads from each to the other."""
    silent_at_declarations: bool = False
    """It gives no `definition` for the name in a declaration."""
    guesses_definitions: bool = False
    """For a word that it did not parse, it answers `definition` with any symbol of that name."""
    matches_by_name: bool = False
    """Its `references` and `rename` take every symbol of one name for the same."""
    encoding: str = "utf-16"
    """How it counts columns when it does not say."""
    version: str | None = None
    """What `--version` must print for the program to be this server, and alive."""
    shares_name: bool = False
    """A program of this name may be something else, so one of another version counts as absent."""
    other_names: str = ""
    """A glob for the names that distributions give the program."""
    linter: str = ""
    """A program without which it reports no diagnostics."""
    skips_excluded_files: bool = False
    """It reports no diagnostics for a file that its configuration excludes, and does not say so."""
    pushes_only_news: bool | None = None
    """It pushes no diagnostics for a file that is clean and was so before. If unset, an untested one may."""
    pushes_in_parts: bool = False
    """A batch for the current text may be followed by a fuller one."""
    unresolved_import: str = ""
    """Matches its message for a module that is not in the environment. The group is the module."""
    diagnostics_caveat: str = ""
    """What its diagnostics always leave out."""
    tailor: Callable[[Project], LaunchOptions] = lambda project: LaunchOptions()
    """Works out how to start it for one project."""
    initialization_options: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    newer_flags: tuple[str, ...] = ()
    """Each is given only to a version whose `--help-hidden` lists it."""
    keeps_headers: bool = False
    """An open file goes on seeing its headers as they were when it was last parsed."""
    needs_declaration: bool = False
    """Asked for `references` at a use, it gives those of the declaration around that use."""


def _server(name: str, extension: str, command: str, install: str, **traits: Any) -> Server:
    language = next(language for language in LANGUAGES if extension in language.ids)
    return Server(name, language, tuple(command.split()), install, **traits)


_FIRST_PROGRESS_ENDS = Signal("$/progress", r'"kind": "end"')
_NO_SCHEMA_STORE = {"schemaStore": {"enable": False}, "kubernetesCRDStore": {"enable": False}}
_WEB_SERVERS = "npm install -g vscode-langservers-extracted"

_PYRIGHT = _server(
    "pyright",
    ".py",
    "pyright-langserver --stdio",
    "npm install -g pyright",
    tested=True,
    ready=Signal("window/logMessage", r"Found \d+ source file|No source files found"),
    follows=Follows.EDITS_AND_NEW_FILES,
    skips_excluded_files=True,
    unresolved_import=r'Import "([^.].*)" could not be resolved$',
    tailor=python_setup.for_pyright,
)

SERVERS = (
    _server(
        "ty",
        ".py",
        "ty server",
        "pip install ty",
        tested=True,
        follows=Follows.EVERYTHING,
        reads_closed_files=True,
        answers_are_final=True,
        version=r"ty \d",
        skips_excluded_files=True,
        unresolved_import=r"Cannot resolve imported module `([^.][^`]*)`",
        tailor=python_setup.for_ty,
    ),
    _PYRIGHT,
    replace(
        _PYRIGHT,
        name="basedpyright",
        command=("basedpyright-langserver", "--stdio"),
        install="pip install basedpyright",
    ),
    _server(
        "pylsp",
        ".py",
        "pylsp",
        "pip install 'python-lsp-server[pyflakes]'",
        tested=True,
        follows=Follows.EDITS_AND_NEW_FILES,
        encoding="utf-32",
        version=r"pylsp",
        linter="pyflakes",
        tailor=python_setup.for_pylsp,
    ),
    _server(
        "typescript-language-server",
        ".ts",
        "typescript-language-server --stdio",
        "npm install -g typescript-language-server typescript@5",
        tested=True,
        follows=Follows.EDITS_AND_NEW_FILES,
        rescan={
            "command": "typescript.tsserverRequest",
            "arguments": ["reloadProjects", {}, {"expectsResult": False}],
        },
        loads_projects_on_open=True,
        version=r"\d",
        tailor=launch_options.for_node,
        initialization_options={
            "disableAutomaticTypingAcquisition": True,
            # The syntax server answers from one file while the project loads.
            "tsserver": {"useSyntaxServer": "never"},
        },
    ),
    _server(
        "tsc",
        ".ts",
        "tsc --lsp --stdio",
        "npm install -g typescript@7",
        tested=True,
        follows=Follows.EDITS_AND_NEW_FILES,
        loads_projects_on_open=True,
        version=r"Version ([7-9]|\d\d)",
        shares_name=True,
        tailor=launch_options.for_node,
        settings={
            name: {
                "disableAutomaticTypeAcquisition": True,
                "tsserver": {"automaticTypeAcquisition": {"enabled": False}},
            }
            for name in ("js/ts", "typescript")
        },
    ),
    _server(
        "gopls",
        ".go",
        "gopls",
        "go install golang.org/x/tools/gopls@latest",
        tested=True,
        ready=_FIRST_PROGRESS_ENDS,
        follows=Follows.EVERYTHING,
        loads_projects_on_open=True,
        initialization_options={"pullDiagnostics": True},
        env={"GOPROXY": "off", "GONOPROXY": "none", "GOSUMDB": "off", "GOTOOLCHAIN": "local"},
    ),
    _server(
        "rust-analyzer",
        ".rs",
        "rust-analyzer",
        "rustup component add rust-analyzer rust-src",
        tested=True,
        ready=Signal("experimental/serverStatus", r'"quiescent": true'),
        follows=Follows.EDITS_AND_NEW_FILES,
        reads_closed_files=True,
        version=r"rust-analyzer",
        diagnostics_caveat="rust-analyzer finds only some of the compiler's errors; run `cargo check`",
        tailor=launch_options.for_rust_analyzer,
        env={"CARGO_NET_OFFLINE": "true", "RUSTUP_AUTO_INSTALL": "0"},
    ),
    _server(
        "clangd",
        ".c",
        "clangd --background-index --limit-results=0 --log=error",
        "apt install clangd (macOS: brew install llvm)",
        newer_flags=(
            "--background-index-priority=normal",
            "--limit-references=0",
            "--rename-file-limit=0",
            "--use-dirty-headers",
        ),
        tested=True,
        ready=_FIRST_PROGRESS_ENDS,
        follows=Follows.NEW_FILES,
        splits_declarations=True,
        guesses_definitions=True,
        keeps_headers=True,
        version=r"clangd version",
        other_names="clangd-[0-9]*",
        tailor=launch_options.for_clangd,
    ),
    _server(
        "jdtls",
        ".java",
        "jdtls",
        "brew install jdtls (or: conda install -c conda-forge jdtls)",
        tested=True,
        ready=Signal("language/status", r'"ServiceReady"'),
        follows=Follows.EVERYTHING,
        leaks_progress=True,
        tailor=launch_options.for_jdtls,
    ),
    _server(
        "bash-language-server",
        ".sh",
        "bash-language-server start",
        "npm install -g bash-language-server",
        tested=True,
        ready=Signal("window/logMessage", r"BackgroundAnalysis: (Completed|Failed)"),
        version=r"\d",
        follows=Follows.EDITS_AND_NEW_FILES,
        matches_by_name=True,
        linter="shellcheck",
        settings={"bashIde": {"backgroundAnalysisMaxFiles": 5000}},
    ),
    _server("csharp-ls", ".cs", "csharp-ls", "dotnet tool install --global csharp-ls"),
    _server(
        "kotlin-language-server",
        ".kt",
        "kotlin-language-server",
        "brew install kotlin-language-server",
        silent_at_declarations=True,
        needs_declaration=True,
        follows=Follows.NOTHING,
        pushes_only_news=False,
        tailor=launch_options.for_kotlin,
    ),
    _server("metals", ".scala", "metals", "cs install metals"),
    _server(
        "sourcekit-lsp", ".swift", "sourcekit-lsp", "xcode-select --install (Linux: swiftly install latest)"
    ),
    _server(
        "dart",
        ".dart",
        "dart language-server",
        "brew install dart-sdk",
        tested=True,
        ready=_FIRST_PROGRESS_ENDS,
        follows=Follows.EDITS_AND_NEW_FILES,
        pushes_only_news=True,
    ),
    _server("zls", ".zig", "zls", "brew install zls"),
    _server(
        "intelephense",
        ".php",
        "intelephense --stdio",
        "npm install -g intelephense",
        follows=Follows.EDITS_AND_NEW_FILES,
        ready=_FIRST_PROGRESS_ENDS,
        settings={"intelephense": {"telemetry": {"enabled": False}}},
    ),
    _server("solargraph", ".rb", "solargraph stdio", "gem install solargraph"),
    _server(
        "lua-language-server",
        ".lua",
        "lua-language-server",
        "brew install lua-language-server",
        follows=Follows.EDITS_AND_NEW_FILES,
    ),
    _server("elixir-ls", ".ex", "elixir-ls", "brew install elixir-ls"),
    _server("haskell-language-server", ".hs", "haskell-language-server-wrapper --lsp", "ghcup install hls"),
    _server("ocamllsp", ".ml", "ocamllsp", "opam install ocaml-lsp-server"),
    _server("clojure-lsp", ".clj", "clojure-lsp", "brew install clojure-lsp/brew/clojure-lsp-native"),
    _server(
        "r-languageserver",
        ".r",
        "R --no-echo -e languageserver::run()",
        """R -e 'install.packages("languageserver")'""",
        follows=Follows.NOTHING,
    ),
    _server(
        "fortls",
        ".f90",
        "fortls --disable_autoupdate",
        "pip install fortls",
        encoding="utf-32",
        follows=Follows.EDITS_AND_NEW_FILES,
    ),
    _server("svelteserver", ".svelte", "svelteserver --stdio", "npm install -g svelte-language-server"),
    _server("terraform-ls", ".tf", "terraform-ls serve", "brew install hashicorp/tap/terraform-ls"),
    _server(
        "yaml-language-server",
        ".yaml",
        "yaml-language-server --stdio",
        "npm install -g yaml-language-server",
        settings={"yaml": _NO_SCHEMA_STORE},
    ),
    _server(
        "vscode-json-language-server",
        ".json",
        "vscode-json-language-server --stdio",
        _WEB_SERVERS,
        initialization_options={"handledSchemaProtocols": ["file"]},
        settings={"json": {"validate": {"enable": True}}},
    ),
    _server("vscode-css-language-server", ".css", "vscode-css-language-server --stdio", _WEB_SERVERS),
)
