"""Refactoring in TypeScript, Go, Rust and C. After each edit, the language's own compiler is the judge."""

import subprocess

import pytest

from .helpers import CONFIRMED, UNCONFIRMED, Project, spots
from .test_problems import git

TYPESCRIPT = {
    "tsconfig.json": '{"compilerOptions": {"strict": true, "noEmit": true, "lib": ["es5"], "types": []}}',
    "shape.ts": "export interface Shape { area(): number }\nexport const draw = (it: Shape) => it.area();\n",
    "circle.ts": "export const circle = { area() { return 3; } };\nexport const farm = { area() {} };\n",
    "tax.ts": "function addVat(n: number) { return n; }\nconst taken = 1;\nexport { addVat, taken };\n",
    "node_modules/dep/index.d.ts": "export class View<T> { mounted?(): void }\n",
    "page.ts": 'import { View } from "dep";\nexport class Page extends View<Date> { mounted() {} }\n',
    "index.ts": 'export { addVat } from "./tax";\n',
    "app.ts": 'import { addVat } from "./index";\nimport * as all from "./index";\n'
    'import { draw } from "./shape";\nimport { circle } from "./circle";\n'
    "const api = { addVat };\napi.addVat(addVat(all.addVat(draw(circle))));\n",
}
GO = {
    "go.mod": "module example.test/app\n\ngo 1.21\n",
    "shape/shape.go": "package shape\n\ntype Shape interface{ Area() int }\n\n"
    "func Draw(it Shape) int { return it.Area() }\n\nfunc Taken() {}\n",
    "main.go": 'package main\n\nimport "example.test/app/shape"\n\ntype circle struct{}\n\n'
    "func (circle) Area() int { return 3 }\n\nfunc main() { shape.Draw(circle{}) }\n",
    "row.go": 'package main\n\nimport "encoding/json"\n\n'
    'type row struct {\n\tName string\n\tAge int `json:"a"`\n}\n\n'
    "var _, _ = json.Marshal(row{})\nvar _ = any(circle{}).(interface{ Area() int }).Area()\n",
}
RUST = {
    "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/shape.rs": "pub trait Shape {\n    fn area(&self) -> i32;\n}\npub fn draw() {}\n"
    "/// Unlike draw:\n/// ```\n/// draw();\n/// ```\npub fn taken() {}\n"
    "impl Drop for crate::Circle {\n    fn drop(&mut self) {}\n}\n",
    "src/main.rs": "mod shape;\nuse shape::Shape;\nstruct Circle {\n    size: i32,\n}\n"
    "impl Shape for Circle {\n    fn area(&self) -> i32 {\n        self.size\n    }\n}\n"
    'fn main() {\n    let size = 1;\n    println!("{}", Circle { size }.area());\n}\n',
}
C = {
    "compile_flags.txt": "-Werror=implicit-function-declaration\n",
    "shape.h": "#pragma once\nint area(int size);\nint taken(void);\n",
    "shape.c": '#include "shape.h"\nint area(int size) { return size; }\n',
    "main.c": '#include "shape.h"\nint main(void) { return area(0); }\n',
}


def compiles(project, command):
    env = project.caller.env | {"CARGO_TARGET_DIR": str(project.base / "target")}
    run = subprocess.run(command, shell=True, cwd=project.root, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def applied(project, action, **arguments):
    result = project.ask(action, apply=True, **arguments)
    assert (result.get("applied"), result.get("new_diagnostics")) == (True, []), result
    return result


def refused(project, action, **arguments):
    before = project.contents()
    result = project.ask(action, apply=True, **arguments)
    assert (result.get("code"), project.contents()) == ("LSP_REFUSED", before), result
    return result["error"]


def break_and_fix(project, file, text, fix):
    """Commit, break one file, see only that as new, and take the fix whose title holds these words."""
    for command in ("init -q", "add .", "commit -qm one"):
        git(project, *command.split())
    project.write({file: text})
    found = project.ask("diagnostics", new=True)["diagnostics"]
    assert {each["f"] for each in found} == {file}
    line = found[0]["l"]
    choice = next(
        each["choice"] for each in project.ask("fix", file=file, line=line)["fixes"] if fix in each["fix"]
    )
    applied(project, "fix", file=file, line=line, choice=choice)


@pytest.mark.parametrize(
    "server", ["typescript-language-server", pytest.param("tsc", marks=pytest.mark.slow)]
)
def test_typescript(tmp_path, server):
    with Project(tmp_path, server) as project:
        project.write(TYPESCRIPT)
        assert ("circle.ts", 1, 25) in spots(project.ask("references", symbol="Shape.area"), "unconfirmed")
        applied(project, "rename", symbol="Shape.area", new_name="size")
        assert project.read("circle.ts") == TYPESCRIPT["circle.ts"].replace("area", "size", 1)
        assert "dep/index.d.ts:1" in refused(project, "rename", symbol="Page.mounted", new_name="shown")
        assert "tax.ts:2" in refused(project, "rename", file="tax.ts", symbol="addVat", new_name="taken")
        applied(project, "rename", file="tax.ts", symbol="addVat", new_name="gross")
        assert "addVat" not in project.read("tax.ts") + project.read("index.ts")
        assert project.read("app.ts").endswith(
            "{ addVat: gross };\napi.addVat(gross(all.gross(draw(circle))));\n"
        )
        applied(project, "move", file="tax.ts", new_name="lib/money.ts")
        mock = 'declare const mock: Function;\nmock("./lib/money.js", "./lib/other");\nexport {};\n'
        project.write({"a.test.ts": mock, "lib/own.ts": 'export const data = "../tsconfig.json";\n'})
        assert "a.test.ts:2" in project.ask("move", file="lib/money.ts", new_name="cash.ts")["warning"]
        applied(project, "move", file="lib", new_name="deep/er", include=["a.test.ts", "lib/own.ts"])
        assert project.read("a.test.ts") == mock.replace("./lib", "./deep/er")
        assert '"../../tsconfig.json"' in project.read("deep/er/own.ts")
        assert "./deep/er/money" in project.read("index.ts")
        break_and_fix(project, "late.ts", "export const n = draw({ size: () => 1 });\n", "./shape")
        compiles(project, "tsc -p .")


def test_typescript_names_that_go_on_with_a_dollar_are_others(tmp_path):
    lib = "export function save() {}\nexport const save$ = 1;\nexport const f = (it: any) => it.save$;\n"
    app = 'import { save as save$ } from "./lib";\nexport const g = (it: any) => [it.save$(), save$()];\n'
    with Project(tmp_path, "typescript-language-server") as project:
        project.write({"tsconfig.json": TYPESCRIPT["tsconfig.json"], "lib.ts": lib, "app.ts": app})
        assert "warning" not in applied(project, "rename", file="lib.ts", symbol="save", new_name="store")
        assert project.read("lib.ts") == lib.replace("save(", "store(")
        assert project.read("app.ts") == app.replace("save as", "store as")


TIED = {
    "a union of aliases": "type A = { «old: 1; a: 1 };\ntype B = { «old: 2 };\ntype C = { «old: 3 };\n"
    "export const f = (it: A | B | C) => it.«old;\n",
    "a literal passed on": "export function f() {\n  const made = { «old: 1 };\n  return g(made);\n}\n"
    "interface Base { «old: number }\ninterface Sub extends Base {}\nconst g = (it: Sub) => it.«old;\n",
    "a result, a key, a parameter": "interface A { «old: number }\nconst make = () => ({ «old: 1 });\n"
    'const a: A = make();\nexport type B = Pick<A, "«old">;\n'
    "function f(it: { «old: number }) { return it.«old; }\nf(a);\n",
}
STRANGERS = "type Far = { old: 1 };\nconst loose = () => ({ old: 1 as const });\nconst far: Far = loose();\n"


def test_typescript_fields_that_only_their_shapes_tie_together(tmp_path):
    with Project(tmp_path, "typescript-language-server") as project:
        for text in TIED.values():
            project.write({"tsconfig.json": TYPESCRIPT["tsconfig.json"], "a.ts": text + STRANGERS})
            _, line, col = project.marks(CONFIRMED)[0]
            result = applied(project, "rename", file="a.ts", line=line, col=col, new_name="next")
            assert project.read("a.ts") == text.replace("«old", "next") + STRANGERS
            assert "compiler would object" in result["inferred"]
        # A variable that is named after a library's member is still the project's own.
        project.write({"a.ts": "const { keys } = Object;\nexport const both = [keys, Object.keys];\n"})
        for line, col in [(1, 9), (2, 22)]:
            assert "warning" not in applied(
                project, "rename", file="a.ts", line=line, col=col, new_name="next"
            )
            assert project.read("a.ts").startswith("const { keys: next } = Object;")
            assert project.read("a.ts").endswith("[next, Object.keys];\n")
            project.ask("undo")
        assert project.ask("rename", file="a.ts", line=2, col=35, new_name="next")["code"] == "LSP_DENIED"
        project.write(
            {"a.ts": "const n = 1;\nexport function f() { const { keys } = Object; return [keys, n]; }\n"}
        )
        assert "clash" in refused(project, "rename", **project.at("a.ts", "keys"), new_name="n")


OWN = "interface A { «old: number }\n"
MADE = "const make = () => ({ «old: 1, z: 1 });\nconst a: A = make();\n"
OPTIONAL = "An optional field may tie this to it: a.ts:4. "
OPTIONAL += "The value meets another type's `old`, and one of the two is optional: a.ts:{}."
DATA = "This is renamed with it, and may be a key of stored or received data: a.ts:{}."
# The text, and its warning.
UNPROVED = [
    (OWN + MADE + "const optional: { old?: number; z: number } = make();\n", OPTIONAL.format(4)),
    (
        OWN + "interface B { «old?: number; z: 1 }\nconst f = (b: Required<B>): A => b;\n"
        "const make = () => ({ old: 1, z: 1 as const });\nconst b: B = make();\n",
        OPTIONAL.format(5),
    ),
    (OWN + "interface B { «old: number }\nconst a: A = JSON.parse('') as B;\n", DATA.format(2)),
    (OWN + 'declare function stored(key: keyof A): void;\nstored("«old");\n', DATA.format(3)),
    (OWN + "const Other = { old: 5 };\n" + MADE.replace("make();", "make(); JSON.stringify(Other);"), None),
]


def test_typescript_ties_that_the_compiler_cannot_prove(tmp_path):
    with Project(tmp_path, "typescript-language-server") as project:
        for text, warning in UNPROVED:
            project.write({"tsconfig.json": TYPESCRIPT["tsconfig.json"], "a.ts": text})
            result = applied(project, "rename", **project.at("a.ts", "old"), new_name="next")
            assert project.read("a.ts") == text.replace("«old", "next")
            assert result.get("warning") == warning


def test_go(tmp_path):
    with Project(tmp_path, "gopls") as project:
        project.write(GO)
        applied(project, "rename", symbol="circle.Area", new_name="Size")
        assert "Area" not in project.read("shape/shape.go") + project.read("main.go") + project.read("row.go")
        assert (
            "stored data: row.go:6" in project.ask("rename", symbol="row.Name", new_name="Title")["warning"]
        )
        assert "warning" not in project.ask("rename", symbol="row.Age", new_name="Years")
        assert "runtime" in project.ask("rename", file="main.go", line=9, col=6, new_name="run")["warning"]
        refused(project, "rename", symbol="Draw", new_name="Taken")
        assert "main.go" in refused(project, "move", file="shape/shape.go", new_name="other/")
        applied(project, "move", file="shape", new_name="internal/shape")
        assert "differently" in project.ask("move", file="row.go", new_name="row_windows.go")["warning"]
        applied(project, "move", file="main.go", new_name="app.go")
        break_and_fix(project, "late.go", 'package main\n\nvar _ = errors.New("")\n', '"errors"')
        compiles(project, "go build -o /dev/null .")


@pytest.mark.slow
def test_rust(tmp_path):
    with Project(tmp_path, "rust-analyzer") as project:
        project.write(RUST)
        assert (
            "cargo check" in applied(project, "rename", symbol="Circle.area", new_name="extent")["unjudged"]
        )
        applied(project, "rename", file="src/main.rs", line=12, symbol="size", new_name="width")
        assert "Circle { size: width }" in project.read("src/main.rs")
        project.ask("undo")
        applied(project, "rename", symbol="Circle.size", new_name="radius")
        assert "Circle { radius: size }.extent()" in project.read("src/main.rs")
        refused(project, "rename", symbol="draw", new_name="taken")
        assert "must keep" in refused(project, "rename", file="src/shape.rs", symbol="drop", new_name="end")
        assert ": src/shape.rs:7. " in project.ask("rename", symbol="draw", new_name="paint")["warning"]
        assert "cannot rewrite the imports" in refused(
            project, "move", file="src/shape.rs", new_name="src/a/"
        )
        applied(project, "move", file="src/shape.rs", new_name="src/form.rs")
        project.write({"src/main.rs": "fn f() { draw(); }\n" + project.read("src/main.rs")})
        assert "form::draw" in project.ask("fix", file="src/main.rs", line=1)["fixes"][0]["fix"]
        applied(project, "fix", file="src/main.rs", line=1, choice=1)
        compiles(project, "cargo check --offline")


SWITCHED_OFF = {
    "Cargo.toml": RUST["Cargo.toml"] + "[features]\nmore = []\n",
    "src/lib.rs": """#[cfg(feature = "more")]
mod more;
#[cfg(feature = "absent")]
mod absent;
pub struct Circle { pub size: i32 }
impl Circle { pub const UNIT: Self = Circle { size: 1 }; }
#[cfg(feature = "more")]
fn limit() -> i32 { 1 }
#[cfg(not(feature = "more"))]
fn limit() -> i32 { 2 }
pub fn most() -> i32 { limit() }
#[cfg(feature = "more")]
use more::page;
#[cfg(not(feature = "more"))]
fn page() {}
pub fn turn(text: &str) -> &str { page(); text.trim() }
""",
    "src/more.rs": """use crate::Circle;
pub fn grown(size: i32) -> Circle { Circle { size } }
pub fn unit() -> i32 { grown(Circle::UNIT.size).size }
pub fn page() {}
pub trait Old { fn trim(&self) -> &str; }
impl Drop for Circle { fn drop(&mut self) {} }
""",
    "src/absent.rs": "impl gone::Show for crate::Circle {\n    fn show(&self, out: i32) -> i32 { out }\n}\n",
}


@pytest.mark.slow
def test_rust_that_cfg_switches_off(tmp_path):
    with Project(tmp_path, "rust-analyzer") as project:
        project.write(SWITCHED_OFF)

        def at(file, needle, word=None):
            return {
                **project.at(f"src/{file}.rs", needle, word),
                "new_name": "NEW" if needle.isupper() else "new",
            }

        assert "must keep" in refused(project, "rename", **at("more", "drop"))
        assert "must keep" in refused(project, "rename", **at("absent", "show"))
        assert "src/lib.rs:16" in project.ask("rename", **at("more", "trim"))["warning"]
        page = project.ask("rename", **at("more", "page"))
        assert "src/lib.rs:1" in page.get("warning", page.get("error"))
        for address, count in [
            (at("lib", "size"), 5),
            (at("lib", "UNIT"), 2),
            (at("lib", "limit"), 3),
            (at("more", "UNIT"), 2),
            (at("more", "grown"), 2),
            (at("more", "size"), 2),
            (at("absent", "out"), 2),
        ]:
            result = applied(project, "rename", **address)
            assert (result["total"], "warning" in result, "`cfg`" in result["inferred"]) == (
                count,
                False,
                True,
            )
            compiles(project, "cargo check --offline && cargo check --offline --features more")
            project.ask("undo")


ON, OFF = '#[cfg(not(feature = "more"))]\n', '#[cfg(feature = "more")]\n'
SIZED = "pub struct S;\nimpl S { pub fn «len(&self) -> usize { 0 } }\n"
OTHER_BUILDS = [
    f"{ON}fn «len() {{}}\n{OFF}use std::process::abort as ‹len;\npub fn f() {{ «len() }}\n",
    f'{ON}fn «len() {{}}\n{OFF}extern "C" {{ fn ‹len(); }}\npub fn f() {{ unsafe {{ «len() }} }}\n',
    f"{ON}mod a {{ pub fn «len() {{}} }}\n{OFF}mod b {{ pub fn ‹len() {{}} }}\n"
    f"{ON}use a as sys;\n{OFF}use b as sys;\npub fn f() {{ sys::«len() }}\n",
    f"{SIZED}{ON}type T = S;\n{OFF}type T = String;\n{OFF}pub fn f(it: T) -> usize {{ it.‹len() }}\n",
    f"{SIZED}pub fn f() {{\n{OFF}let it = String::new();\n{ON}let it = S;\n{OFF}it.‹len();\n}}\n",
]


@pytest.mark.slow
def test_rust_where_a_name_means_something_else_in_another_build(tmp_path):
    with Project(tmp_path, "rust-analyzer") as project:
        for text in OTHER_BUILDS:
            project.write({"Cargo.toml": SWITCHED_OFF["Cargo.toml"], "src/lib.rs": text})
            [(file, line, _)] = project.marks(UNCONFIRMED)
            result = applied(project, "rename", **project.at(file, "len"), new_name="next")
            assert project.read(file) == text.replace("«len", "next").replace(UNCONFIRMED, "")
            assert f": {file}:{line}." in result["warning"]


def test_c(tmp_path):
    with Project(tmp_path, "clangd") as project:
        project.write(C)
        refused(project, "rename", file="shape.c", symbol="area", new_name="taken")
        project.write({"far.c": "int far(void) { return 0; }\nstatic int extent(void) { return 0; }\n"})
        assert "far.c:1" in project.ask("rename", file="shape.c", symbol="area", new_name="far")["warning"]
        assert "warning" not in applied(project, "rename", file="shape.c", symbol="area", new_name="extent")
        applied(project, "move", file="shape.h", new_name="lib/")
        assert project.read("main.c") == '#include "lib/shape.h"\nint main(void) { return extent(0); }\n'
        break_and_fix(project, "late.c", "int late(void) { return extent(1); }\n", "shape.h")
        compiles(project, "gcc -Werror=implicit-function-declaration -Ilib -o /dev/null *.c")
