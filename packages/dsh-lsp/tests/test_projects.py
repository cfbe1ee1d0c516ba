"""Projects work with no configuration: environments, layouts and monorepos."""

import json
import os
import sys
import sysconfig
import venv

import pytest

from dsh_lsp.project.languages import GO, LANGUAGES, PYTHON, RUST, TYPESCRIPT, C
from dsh_lsp.project.workspace import is_too_wide, workspace_of_file

from .helpers import Project, spots

SITE = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"


def named(name, *needs):
    return f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {json.dumps(needs)}\n'


BY_NAME = {each.name: each for each in LANGUAGES}
ROOTS = {
    "nearest marker": (
        PYTHON,
        {".git/HEAD": "", "a/pyproject.toml": named("a"), "b/pyproject.toml": named("b")},
        "a/x/f",
        "a",
    ),
    "checkout": (PYTHON, {".git/HEAD": "", "web/package.json": "{}"}, "web/f", ""),
    "any marker": (PYTHON, {"a/package.json": "{}"}, "a/x/f", "a"),
    "no marker, under the cwd": (PYTHON, {}, "a/x/f", ""),
    "setup.py as a module": (
        PYTHON,
        {"pyproject.toml": "", "p/setup.py": "", "p/__init__.py": ""},
        "p/f",
        "",
    ),
    "packages folder": (PYTHON, {"packages/a/pyproject.toml": ""}, "packages/a/src/f", ""),
    "uv workspace": (
        PYTHON,
        {"pyproject.toml": "[tool.uv.workspace]", "x/a/pyproject.toml": ""},
        "x/a/f",
        "",
    ),
    "uv workspace, as a dotted key": (
        PYTHON,
        {"pyproject.toml": "[tool]\r\nuv.workspace.members = []\r\n", "x/a/pyproject.toml": ""},
        "x/a/f",
        "",
    ),
    "hatch workspace": (
        PYTHON,
        {"pyproject.toml": "[tool.hatch.envs.dev.workspace]\nmembers = []", "x/a/pyproject.toml": ""},
        "x/a/f",
        "",
    ),
    "a sibling names it only in a comment": (
        PYTHON,
        {".git/HEAD": "", "a/pyproject.toml": named("my_a"), "b/pyproject.toml": named("b") + '# "my_a"'},
        "a/f",
        "a",
    ),
    "npm sibling": (
        TYPESCRIPT,
        {
            ".git/HEAD": "",
            "a/package.json": '{"name": "@x/a"}',
            "b/package.json": '{"dependencies": {"@x/a": "1"}}',
        },
        "a/f",
        "",
    ),
    "go sibling": (
        GO,
        {
            ".git/HEAD": "",
            "a/go.mod": "module x.test/a\n",
            "b/go.mod": "module x.test/b\nrequire x.test/a v0.0.0\n",
        },
        "a/f",
        "",
    ),
    "broken manifest": (PYTHON, {"pyproject.toml": "[tool.uv.workspace", "a/pyproject.toml": ""}, "a/f", "a"),
    "sibling depends on it": (
        PYTHON,
        {
            ".git/HEAD": "",
            "libs/a/pyproject.toml": named("my_a"),
            "apps/b/pyproject.toml": named("b", "My-A>=1"),
        },
        "libs/a/f",
        "",
    ),
    "own checkout": (PYTHON, {"pyproject.toml": "[tool.uv.workspace]", "a/.git": ""}, "a/f", "a"),
    "ignored by the checkout": (
        PYTHON,
        {".git/HEAD": "", ".gitignore": "tmp", "pyproject.toml": "[tool.uv.workspace]", "tmp/a/setup.py": ""},
        "tmp/a/f",
        "tmp/a",
    ),
    "a checkout with a library's name": (PYTHON, {"typeshed/.git": ""}, "typeshed/f", "typeshed"),
    "inner tsconfig": (TYPESCRIPT, {"a/package.json": "{}", "a/test/tsconfig.json": "{}"}, "a/test/f", "a"),
    "pnpm": (TYPESCRIPT, {"pnpm-workspace.yaml": "", "x/a/package.json": "{}"}, "x/a/f", ""),
    "go.work": (GO, {"go.work": "", "a/go.mod": ""}, "a/f", ""),
    "cargo": (RUST, {"Cargo.toml": "[workspace]", "a/Cargo.toml": ""}, "a/src/f", ""),
    "a comment in tsconfig.json": (
        TYPESCRIPT,
        {"tsconfig.json": '{\n// "references": []\n}', "a/package.json": "{}"},
        "a/f",
        "a",
    ),
    "references among comments": (
        TYPESCRIPT,
        {"tsconfig.json": '{"a": "/*", /* x */ "references": [{},],}', "a/package.json": "{}"},
        "a/f",
        "",
    ),
    "csproj": (BY_NAME["C#"], {".git/HEAD": "", "a/A.csproj": ""}, "a/x/f", "a"),
    "solution": (BY_NAME["C#"], {"s/All.sln": "", "s/a/A.csproj": ""}, "s/a/f", "s"),
    "cabal": (BY_NAME["Haskell"], {".git/HEAD": "", "a/a.cabal": ""}, "a/src/f", "a"),
    "leiningen": (BY_NAME["Clojure"], {".git/HEAD": "", "a/project.clj": ""}, "a/src/f", "a"),
    "umbrella": (
        BY_NAME["Elixir"],
        {"u/mix.exs": '[apps_path: "apps"]', "u/apps/a/mix.exs": ""},
        "u/apps/a/f",
        "u",
    ),
    "cmake": (C, {"CMakeLists.txt": "", "a/CMakeLists.txt": ""}, "a/f", ""),
    "a library of the project": (
        PYTHON,
        {"pyproject.toml": "", f"v/{SITE}/x/setup.py": ""},
        f"v/{SITE}/x/f",
        "",
    ),
}


@pytest.mark.parametrize(("language", "files", "file", "root"), ROOTS.values(), ids=ROOTS)
def test_the_workspace(tmp_path, language, files, file, root):
    project = Project(tmp_path).write(files)
    found = workspace_of_file(str(project.root / file), language, str(project.root))
    assert found.root == str(project.root / root)


def test_tmp_is_too_wide_for_a_project_wherever_tmpdir_points(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert list(map(is_too_wide, ("/tmp", str(tmp_path), f"{tmp_path}/a"))) == [True, True, False]


def test_a_marker_in_the_home_folder_is_no_root(tmp_path, monkeypatch):
    project = Project(tmp_path).write({".git/HEAD": "", "code/p/__init__.py": "", "code/p/f.py": ""})
    monkeypatch.setenv("HOME", str(project.root))
    assert workspace_of_file(str(project.root / "code/p/f.py"), PYTHON, "/").root == str(
        project.root / "code"
    )
    assert "is not a project" in project.ask("references", symbol="x")["error"]


def install(folder, text):
    venv.create(folder, symlinks=True)
    (folder / SITE / "widget.py").write_text(text)
    return str(folder / SITE / "widget.py")


PYTHON_SERVERS = ["ty", "pylsp", pytest.param("pyright", marks=pytest.mark.slow)]


@pytest.mark.parametrize("server", PYTHON_SERVERS)
def test_the_projects_environment_wins_and_ours_never_leaks(tmp_path, server):
    with Project(tmp_path, server) as project:
        project.write(
            {"pyproject.toml": "", "app.py": "import widget, hypothesis\nwidget.spin\nhypothesis.given\n"}
        )

        def defined_in(line):
            result = project.ask("definitions", file="app.py", line=line, symbol=["spin", "given"][line - 2])
            return [os.path.join(project.root, file) for file, *_ in spots(result)]

        def activate(prefix):
            # Only the server's own needs are left on PATH, so no other Python stands in.
            folders = [
                each
                for each in project.caller.env["PATH"].split(":")
                if each != sysconfig.get_path("scripts")
            ]
            ours = {"VIRTUAL_ENV": str(prefix), "PYTHONPATH": sysconfig.get_path("purelib")}
            project.call_with(
                env={**project.caller.env, **ours, "PATH": ":".join([f"{prefix}/bin", *folders])}
            )

        activate(sys.prefix)
        assert defined_in(2) == defined_in(3) == []
        activated = install(tmp_path.resolve() / "activated", "def spin(): ...\n")
        activate(tmp_path.resolve() / "activated")
        assert defined_in(2) == [activated]
        for name in ("venv", ".venv"):
            own = install(project.root / name, "def spin(): ...\n")
            assert (defined_in(2), defined_in(3)) == ([own], [])


def test_with_no_other_python_only_the_standard_library_is_seen(project):
    project.call_with(env={**project.caller.env, "PATH": sysconfig.get_path("scripts")})
    project.write({"app.py": "import json, hypothesis\n"})
    [problem] = project.ask("diagnostics", file="app.py")["diagnostics"]
    assert "hypothesis" in problem["msg"]


def test_installing_and_editing_a_library_count_at_once(project):
    venv.create(project.root / ".venv", symlinks=True)
    project.write({"app.py": "import widget\nwidget.spin()\n"})
    assert project.ask("diagnostics", file="app.py")["diagnostics"]
    library = f".venv/{SITE}/widget.py"
    project.write({library: "def spin(): ...\n"})
    assert project.ask("diagnostics", file="app.py") == {"diagnostics": []}
    assert spots(project.ask("definitions", file="app.py", symbol="spin")) == [(library, 1, 5)]
    project.write({library: "\n\ndef spin(): ...\n"})
    assert spots(project.ask("definitions", file="app.py", symbol="spin")) == [(library, 3, 5)]
    assert spots(project.ask("references", file=library, symbol="spin")) == [("app.py", 2, 8)]
    assert len(project.pool.running()) == 1
    assert project.ask("rename", file="app.py", symbol="spin", new_name="turn")["code"] == "LSP_DENIED"


def test_ignored_generated_code_is_watched(project):
    project.write(
        {".gitignore": "gen/\n", "gen/api.py": "def a(): ...\n", "app.py": "from gen.api import b\n"}
    )
    assert project.ask("diagnostics", file="app.py")["diagnostics"]
    project.write({"gen/api.py": "def b(): ...\n"})
    assert project.ask("diagnostics", file="app.py") == {"diagnostics": []}


@pytest.mark.parametrize("server", ["ty", pytest.param("pyright", marks=pytest.mark.slow)])
def test_a_file_that_the_server_skips_is_not_called_clean(tmp_path, server):
    with Project(tmp_path, server) as project:
        project.write(
            {"pyproject.toml": '[tool.pyright]\nignore = ["dist"]', "dist/a.py": "nope()\n", "a.py": ""}
        )
        assert "configuration excludes" in project.ask("diagnostics", file="dist/a.py")["incomplete"]
        assert [project.ask("diagnostics", file="a.py") for _ in range(2)] == [{"diagnostics": []}] * 2


def test_a_broken_configuration_is_reported(project):
    project.write({"pyproject.toml": "[project", "lib.py": "def save(): ...\nsave()\n"})
    assert "ty reports" in project.ask("references", symbol="save")["incomplete"]
    project.write({"pyproject.toml": ""})
    assert "incomplete" not in project.ask("references", symbol="save")


def crate(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'


PYTHON_MONOREPO = {
    "packages/core/pyproject.toml": named("core"),
    "packages/core/src/core/__init__.py": "def save(): ...\n",
    "packages/cli/pyproject.toml": named("cli"),
    "packages/cli/src/cli/main.py": "from core import «save\n«save()\n",
    "tests/test_it.py": "import core\ncore.«save()\n",
}
NPM_MONOREPO = {
    "package.json": '{"workspaces": ["libs/*"]}',
    ".gitignore": "dist\n",
    "libs/core/package.json": '{"name": "core", "main": "src/index.ts"}',
    "libs/core/tsconfig.json": "{}",
    "libs/core/src/index.ts": "export function save() {}\n",
    "libs/core/dist/index.d.ts": "export declare function save(): void;\n",
    "libs/cli/package.json": '{"name": "cli"}',
    "libs/cli/tsconfig.json": '{"compilerOptions": {"module": "nodenext"}}',
    "libs/cli/main.ts": 'import { «save } from "core";\n«save();\n',
    "libs/cli/built.ts": 'import { ‹save } from "core/dist/index";\n‹save();\n',
}
GO_MODULES = {
    ".git/HEAD": "",
    "core/go.mod": "module example.test/core\n\ngo 1.21\n",
    "core/core.go": "package core\n\nfunc Save() {}\n",
    "cli/go.mod": "module example.test/cli\n\ngo 1.21\n\nrequire example.test/core v0.0.0\n\n"
    "replace example.test/core => ../core\n",
    "cli/main.go": 'package main\n\nimport "example.test/core"\n\nfunc main() { core.«Save() }\n',
}
CARGO_WORKSPACE = {
    "Cargo.toml": '[workspace]\nmembers = ["base", "cli"]\nresolver = "2"\n',
    "base/Cargo.toml": crate("base"),
    "base/src/lib.rs": "pub fn save() {}\n",
    "cli/Cargo.toml": crate("cli", '[dependencies]\nbase = { path = "../base" }\n'),
    "cli/src/main.rs": "use base::«save as keep;\nfn main() { «keep(); base::«save(); }\n",
}
MAVEN_PROJECT = {
    "pom.xml": "<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>a</artifactId>"
    "<version>1</version></project>",
    "src/main/java/Core.java": "class Core {\n  static void save() {}\n}\n",
    "src/main/java/Cli.java": "class Cli {\n  void run() { Core.«save(); }\n}\n",
}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("server", "file", "files"),
    [
        ("ty", "packages/core/src/core/__init__.py", PYTHON_MONOREPO),
        ("pylsp", "packages/core/src/core/__init__.py", PYTHON_MONOREPO),
        slow("pyright", "packages/core/src/core/__init__.py", PYTHON_MONOREPO),
        (
            "ty",
            "src/p/a.py",
            {"setup.py": "", "src/p/a.py": "def save(): ...\n", "t.py": "from p.a import «save\n"},
        ),
        ("typescript-language-server", "libs/core/src/index.ts", NPM_MONOREPO),
        slow("tsc", "libs/core/src/index.ts", NPM_MONOREPO),
        ("gopls", "core/core.go", GO_MODULES),
        ("gopls", "core/core.go", GO_MODULES | {"go.work": "go 1.21\n\nuse (\n\t./core\n\t./cli\n)\n"}),
        slow("rust-analyzer", "base/src/lib.rs", CARGO_WORKSPACE),
        slow("jdtls", "src/main/java/Core.java", MAVEN_PROJECT),
    ],
)
def test_references_cross_into_sibling_packages_and_leave_no_litter(tmp_path, server, file, files):
    with Project(tmp_path, server) as project:
        project.write(files)
        if files is NPM_MONOREPO:
            (project.root / "node_modules").mkdir()
            (project.root / "node_modules/core").symlink_to("../libs/core")
        before = project.contents()
        symbol = "Save" if server == "gopls" else "save"
        project.check_references(file=file, symbol=symbol)
        project.call_with(cwd=os.path.dirname(project.root / file))
        project.check_references(symbol=symbol)
    assert project.contents() == before


@pytest.mark.parametrize("marker", [".git/HEAD", "pyproject.toml"])
def test_uses_elsewhere_in_the_checkout_are_unconfirmed(project, marker):
    project.remove("pyproject.toml")
    project.write({marker: "", "tool/pyproject.toml": "", "tool/store.py": "def save(): ...\n"})
    project.write({"scripts/job.py": "from store import save\n", "scripts/other.py": "def save(): ...\n"})
    result = project.ask("references", file="tool/store.py", symbol="save")
    assert result["root"] == str(project.root / "tool")
    assert spots(result, "unconfirmed") == [(str(project.root / "scripts/job.py"), 1, 19)]


def test_clangd_uses_the_projects_compilation_database(tmp_path):
    with Project(tmp_path, "clangd") as project:
        command = {"directory": str(project.root), "file": "a.c", "command": "cc -DON -c a.c"}
        project.write(
            {"CMakeLists.txt": "", "a.c": "void save(void);\n#ifdef ON\nvoid f(void) { «save(); }\n#endif\n"}
        )
        assert project.ask("references", symbol="save")["unconfirmed_total"] == 1
        project.write({"build/compile_commands.json": json.dumps([command])})
        before = project.contents()
        project.check_references(symbol="save")
        assert project.contents() == before
        project.write({"build/compile_commands.json": "[]"})
        assert "incomplete" not in project.ask("references", symbol="save")
        project.remove("build/compile_commands.json")
        assert project.ask("references", symbol="save")["unconfirmed_total"] == 1
        assert not (project.root / "build/compile_commands.json").exists()


def test_an_environment_that_hermes_launcher_put_on_the_path_is_not_the_projects(project, monkeypatch):
    install(project.base / "managed", "def spin(): ...\n")
    monkeypatch.syspath_prepend(project.base / "managed" / SITE)
    project.call_with(env={**project.caller.env, "PATH": f"{project.base}/managed/bin"})
    [problem] = project.write({"app.py": "import widget\n"}).ask("diagnostics", file="app.py")["diagnostics"]
    assert "widget" in problem["msg"]


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": '[tool.ty.environment]  # ours\r\npython = "../chosen"\r\n'},
        {"pyproject.toml": '[tool.ty]\nenvironment.python = "../chosen"\n'},
        {"ty.toml": 'environment = { python = "../chosen" }\n'},
    ],
)
def test_the_interpreter_that_a_project_names_for_ty_wins(project, files):
    install(project.base / "chosen", "")
    project.write(files | {"app.py": "import widget\n"})
    assert project.ask("diagnostics", file="app.py") == {"diagnostics": []}
