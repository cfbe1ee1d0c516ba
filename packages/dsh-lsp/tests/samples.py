"""One small program in each language, for the conformance suite.

Each has a function `greet` in a library file, which `run` calls twice in another file, once after wide
characters. A comment and a string name it too. Two unrelated types each have a method `load`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sample:
    files: dict
    lib: str
    app: str
    extra: tuple
    """A further file that calls `greet`."""
    moved: str
    """Another name that the further file may have."""
    mistake: tuple
    """A replacement in the app that makes an error."""
    greet: str = "greet"
    load: str = "load"
    access: str = "."
    declaration: str = "("
    """What follows the function's name where it is declared."""


PYTHON = Sample(
    {
        "pyproject.toml": "",
        "lib.py": """class Loader:
    def open(self) -> int:
        return 0


class Store(Loader):
    def open(self) -> int:
        return 1

    def load(self) -> int:
        return 1


class Other:
    def load(self) -> int:
        return 2


def greet(name: str) -> str:
    return name
""",
        "app.py": """from lib import Other, Store, «greet


def run(store: Store, other: Other):
    # ‹greet twice
    first = «greet("a")
    second = "😀漢字é" + «greet("‹greet")
    return first, second, store.load(), other.load()
""",
    },
    "lib.py",
    "app.py",
    ("extra.py", 'import lib\n\n\ndef more():\n    return lib.«greet("c")\n'),
    "moved.py",
    ('greet("a")', 'greet("a" 1)'),
)

TYPESCRIPT = Sample(
    {
        "package.json": '{"name": "sample"}',
        "tsconfig.json": '{"compilerOptions": {"strict": true, "noEmit": true}}',
        "lib.ts": """export interface Loader {
  open(): number;
}
export class Store implements Loader {
  open() { return 1; }
  load() { return 1; }
}
export class Other {
  load() { return 2; }
}
export function greet(name: string): string {
  return name;
}
""",
        "app.ts": """import { Other, Store, «greet } from "./lib";

export function run(store: Store, other: Other) {
  // ‹greet twice
  const first = «greet("a");
  const second = "😀漢字é" + «greet("‹greet");
  return [first, second, store.load(), other.load()];
}
""",
    },
    "lib.ts",
    "app.ts",
    ("extra.ts", 'import * as lib from "./lib";\nexport function more() {\n  return lib.«greet("c");\n}\n'),
    "moved.tsx",
    ('greet("a")', "greet(1)"),
)

GO = Sample(
    {
        "go.mod": "module example.test/sample\n\ngo 1.21\n",
        "lib/lib.go": """package lib

type Loader interface {
\tOpen() int
}

type Store struct{}

func (s *Store) Open() int { return 1 }
func (s *Store) Load() int { return 1 }

type Other struct{}

func (o Other) Load() int { return 2 }

func Greet(name string) string {
\treturn name
}
""",
        "app.go": """package sample

import "example.test/sample/lib"

func run(store *lib.Store, other lib.Other) []any {
\t// ‹Greet twice
\tfirst := lib.«Greet("a")
\tsecond := "😀漢字é" + lib.«Greet("‹Greet")
\treturn []any{first, second, store.Load(), other.Load()}
}

var _ = run
""",
    },
    "lib/lib.go",
    "app.go",
    (
        "extra.go",
        'package sample\n\nimport "example.test/sample/lib"\n\n'
        'func More() string {\n\treturn lib.«Greet("c")\n}\n',
    ),
    "moved.go",
    ('Greet("a")', "Greet(1)"),
    greet="Greet",
    load="Load",
)

RUST = Sample(
    {
        "Cargo.toml": '[package]\nname = "sample"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": """pub mod app;

pub trait Loader {
    fn open(&self) -> i32;
}
pub struct Store;
impl Loader for Store {
    fn open(&self) -> i32 { 1 }
}
impl Store {
    pub fn load(&self) -> i32 { 1 }
}
pub struct Other;
impl Other {
    pub fn load(&self) -> i32 { 2 }
}
pub fn greet(name: &str) -> &str {
    name
}
""",
        "src/app.rs": """use crate::{Other, Store, «greet};

pub fn run(store: Store, other: Other) -> bool {
    // ‹greet twice
    let first = «greet("a");
    let second = "😀漢字é" == «greet("‹greet");
    first == "a" && second && store.load() == other.load()
}
""",
    },
    "src/lib.rs",
    "src/app.rs",
    ("tests/extra.rs", 'pub fn more() {\n    sample::«greet("c");\n}\n'),
    "tests/moved.rs",
    ('greet("a")', 'greet("a", 1)'),
)

CPP = Sample(
    {
        "CMakeLists.txt": "",
        "include/lib.h": """#pragma once
struct Loader {
  virtual int open() = 0;
};
struct Store : Loader {
  int open() override { return 1; }
  int load() { return 1; }
};
struct Other {
  int load() { return 2; }
};
const char *greet(const char *name);
""",
        "src/lib.cpp": '#include "lib.h"\n\nconst char *greet(const char *name) {\n  return name;\n}\n',
        "src/app.cpp": """#include "lib.h"

bool run(Store store, Other other) {
  // ‹greet twice
  auto first = «greet("a");
  auto second = sizeof "😀漢字é" + «greet("‹greet");
  return first == second && store.load() == other.load();
}
""",
    },
    "src/lib.cpp",
    "src/app.cpp",
    ("src/extra.cpp", '#include "lib.h"\n\nvoid more() {\n  «greet("c");\n}\n'),
    "src/moved.cc",
    ('greet("a")', "greet(1.5)"),
)

JAVA = Sample(
    {
        ".git/HEAD": "",
        "src/lib/Loader.java": "package lib;\n\npublic interface Loader {\n  int open();\n}\n",
        "src/lib/Other.java": "package lib;\n\npublic class Other {\n  public int load() { return 2; }\n}\n",
        "src/lib/Store.java": """package lib;

public class Store implements Loader {
  public int open() { return 1; }
  public int load() { return 1; }
  public static String greet(String name) {
    return name;
  }
}
""",
        "src/app/App.java": """package app;

import lib.Other;
import lib.Store;

public class App {
  String run(Store store, Other other) {
    // ‹greet twice
    String first = Store.«greet("a");
    String second = "😀漢字é" + Store.«greet("‹greet");
    return first + second + store.load() + other.load();
  }
}
""",
    },
    "src/lib/Store.java",
    "src/app/App.java",
    (
        "src/app/Extra.java",
        'package app;\n\nclass Extra {\n  void more() {\n    lib.Store.«greet("c");\n  }\n}\n',
    ),
    "src/app/Moved.java",
    ('greet("a")', "greet(1)"),
)

BASH = Sample(
    {
        ".git/HEAD": "",
        "lib.sh": '#!/bin/bash\n\ngreet() {\n  echo "$1"\n}\n',
        "app.sh": """#!/bin/bash
source ./lib.sh

run() {
  # ‹greet twice
  «greet "a"
  echo "😀漢字é"; «greet "‹greet twice"
}
""",
    },
    "lib.sh",
    "app.sh",
    ("extra.sh", '#!/bin/bash\nsource ./lib.sh\n\nmore() {\n  «greet "c"\n}\n'),
    "moved.sh",
    ('greet "a"', 'greet "a" )'),
    load="",
)

PHP = Sample(
    {
        "composer.json": "{}",
        "lib.php": """<?php
interface Loader {
  public function open(): int;
}
class Store implements Loader {
  public function open(): int { return 1; }
  public function load(): int { return 1; }
}
class Other {
  public function load(): int { return 2; }
}
function greet(string $name): string {
  return $name;
}
""",
        "app.php": """<?php

function run(Store $store, Other $other) {
  // ‹greet twice
  $first = «greet("a");
  $second = "😀漢字é" . «greet("‹greet twice");
  return [$first, $second, $store->load(), $other->load()];
}
""",
    },
    "lib.php",
    "app.php",
    ("extra.php", '<?php\nfunction more() {\n  return «greet("c");\n}\n'),
    "moved.php",
    ('greet("a")', 'greet("a" 1)'),
    access="->",
)

DART = Sample(
    {
        "pubspec.yaml": "name: sample\nenvironment:\n  sdk: ^3.0.0\n",
        "lib.dart": """abstract class Loader {
  int open();
}
class Store implements Loader {
  int open() { return 1; }
  int load() { return 1; }
}
class Other {
  int load() { return 2; }
}
String greet(String name) {
  return name;
}
""",
        "app.dart": """import "lib.dart";

List<Object> run(Store store, Other other) {
  // ‹greet twice
  final first = «greet("a");
  final second = "😀漢字é" + «greet("‹greet");
  return [first, second, store.load(), other.load()];
}
""",
    },
    "lib.dart",
    "app.dart",
    ("extra.dart", 'import "lib.dart";\nString more() {\n  return «greet("c");\n}\n'),
    "moved.dart",
    ('greet("a")', "greet(1)"),
)

KOTLIN = Sample(
    {
        ".git/HEAD": "",
        "lib.kt": """interface Loader {
  fun open(): Int
}
class Store : Loader {
  override fun open(): Int { return 1 }
  fun load(): Int { return 1 }
}
class Other {
  fun load(): Int { return 2 }
}
fun greet(name: String): String {
  return name
}
""",
        "app.kt": """fun run(store: Store, other: Other): Boolean {
  // ‹greet twice
  val first = «greet("a")
  val second = "😀漢字é" + «greet("‹greet")
  return first == second && store.load() == other.load()
}
""",
    },
    "lib.kt",
    "app.kt",
    ("extra.kt", '\nfun more(): String {\n  return «greet("c")\n}\n'),
    "moved.kt",
    ('greet("a")', "greet(1)"),
)

LUA = Sample(
    {
        ".luarc.json": "{}",
        "lib.lua": "function greet(name)\n  return name\nend\n",
        "app.lua": """function run()
  -- ‹greet twice
  local first = «greet("a")
  local second = "😀漢字é" .. «greet("‹greet")
  return first, second
end
""",
    },
    "lib.lua",
    "app.lua",
    ("extra.lua", '\nfunction more()\n  return «greet("c")\nend\n'),
    "moved.lua",
    ('greet("a")', 'greet("a" 1)'),
    load="",
)

R = Sample(
    {
        "DESCRIPTION": "Package: sample\nVersion: 1.0\n",
        "R/lib.R": "greet <- function(name) {\n  name\n}\n",
        "R/app.R": """run <- function() {
  # ‹greet twice
  first <- «greet("a")
  second <- "😀漢字é" == «greet("‹greet")
  first == second
}
""",
    },
    "R/lib.R",
    "R/app.R",
    ("R/extra.R", '\nmore <- function() {\n  «greet("c")\n}\n'),
    "R/moved.R",
    ('greet("a")', 'greet("a" 1)'),
    load="",
    declaration=" <- function",
)

FORTRAN = Sample(
    {
        "fpm.toml": 'name = "sample"\n',
        "lib.f90": """module lib
contains
  integer function greet(name)
    character(*) :: name
  end function
end module
""",
        "app.f90": """subroutine run()
  use lib
  integer :: x
  integer :: y
  ! ‹greet twice
  print *, «greet("a")
  print *, "😀漢字é", «greet("‹greet")
end subroutine
""",
    },
    "lib.f90",
    "app.f90",
    ("extra.f90", 'subroutine more()\n  use lib\n  print *, «greet("c")\nend subroutine\n'),
    "moved.f90",
    ("integer :: y", "logical :: x"),
    load="",
)
