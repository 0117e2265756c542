//! The validity gate in the languages without headers.

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::validity::{assert_masked, said};

#[test]
#[rustfmt::skip]
fn python() {
    let source = "import os\n\ndef load(name):\n    <MASKED>\n    return path\n\ndef other(root):\n    return injected\n";
    assert_masked(&[("load.py", source)], &[
        ("path = (name", "load.py:4: the text is cut off", "path = (name)"),
        ("path = = name", "syntax error", "path = other = name"),
        ("# nothing", "only comments", "path = name  # <MASK>"),
        ("path = // <MASK>", "the marker", "path = '<MASK>'"),
        ("path = name\n        path += 'x'", "indented too far", "path = name + \\\n        'x'"),
        ("if name:\n    path = name", "lacks an indented block", "if name: path = name"),
        ("if name:\n        path = 1\n      path = 2", "like no outer block", "path = '''\n        a:\n      b'''"),
        ("path = re.escape(name)", "`re` is not declared", "import re; path = re.escape(name)"),
        ("path = root", "`root` is not declared", "path = [root for root in os.x(key=len)] + injected"),
        ("file_path = name", "load.py:5: `path` is needed here", "with open(name) as path: pass"),
        ("path += name", "`path` is not declared", "path = f'{any(c for c in name)}'"),
        ("path = name\n    break", "outside a loop", "for path in name:\n        break"),
        ("path = name\nreturn path\ndef f(path):", "outside a function", "return name\ndef f(path):"),
        ("path = lambda a, a: a", "`a` is declared twice", "path = lambda a, *b, c=1: a"),
    ]);
}

#[test]
#[rustfmt::skip]
fn go() {
    let source = "package store\n\nimport \"strings\"\n\nfunc load(name string) string {\n\t// <MASK>\n\treturn name\n}\n";
    let files = [("store/load.go", source), ("store/more.go", "package store\n\nconst prefix = \"a\"\n")];
    assert_masked(&files, &[
        ("if strings.HasPrefix(name, \"a\") {", "never closed", "if strings.HasPrefix(name, \"a\") {}"),
        ("name = strings.Trim(name, suffix)", "`suffix` is not declared", "name = strings.Trim(name, prefix)"),
        ("name = filepath.Clean(strings.ToLower(name))", "`filepath` is not declared", "name = strings.ToLower(name)"),
        ("name += \"a\"", "load.go:3: `strings` is imported and not used", "var b strings.Builder; name = b.String()"),
        ("low := strings.ToLower(name); low = name", "`low` is declared and not used", "low := strings.ToLower(name); name = low"),
        ("name := strings.ToLower(name)", "no name on the left of `:=` is new", "name, _, ok := strings.Cut(name, \"a\"); _ = ok"),
        ("var name = strings.ToLower(name)", "declared twice", "{ var name = strings.ToLower(name); _ = name }"),
        ("_ = func(strings int) {}", "`strings` is imported and not used", "_ = func(strings *strings.Builder) {}"),
        ("for i, c := range []chan int{} { name = strings.Repeat(name, i) }", "`c` is declared and not used", "for i, c := range []chan int{} { name = strings.Repeat(name, i + <-c) }"),
        ("strings.ToLower(name); goto out", "`out` is not defined", "goto out\nout:\nstrings.ToLower(name)"),
        ("out:\nfor range strings.Fields(name) { break }", "`out` is not used", "out:\nfor range strings.Fields(name) { break out }"),
    ]);
}

#[test]
#[rustfmt::skip]
fn java() {
    let source = "package a;\nimport java.io.File;\nclass Store {\n  File root;\n  Object load(String name) {\n    // <MASK>\n    return file;\n  }\n}\n";
    assert_masked(&[("a/Store.java", source)], &[
        ("File file = root", "Store.java:6: syntax error", "File file = root;"),
        ("File file = new File(base, name);", "`base` is not declared", "File file = new File(root, name);"),
        ("try { File file = root; } finally {}", "Store.java:7: `file` is needed here", "if (!(root instanceof File file)) return null;"),
        ("File file = root; { String name; }", "`name` is declared twice", "File file = root; { String root; }"),
        ("File file = root; assert f.exists();", "`f` is not declared", "File file = root; assert root instanceof File f && f.exists();"),
        ("Object file; try {} finally { int n; int n; }", "`n` is declared twice", "Object file; try {} finally { int n; }"),
        ("Object file = Paths.get(name);", "`Paths` is not declared", "Object file = java.nio.file.Paths.get(name);"),
        ("File file = root; continue;", "outside a loop", "File file = root; for (File f : root.listFiles()) continue;"),
    ]);
    let heir = source.replace("class Store", "class Store extends Base");
    let base = "package a;\nclass Base implements Runnable { protected String home; }\n";
    assert_masked(&[("a/Store.java", &heir), ("a/Base.java", base)], &[
        ("Object file = folder;", "`folder` is not declared", "Object file = home;"),
    ]);
}

#[test]
#[rustfmt::skip]
fn javascript_and_typescript() {
    let source = "import fs from 'fs';\nexport function load(name) {\n  const root = '/';\n  // <MASK>\n  return root;\n}\n";
    for file in ["load.js", "load.ts"] {
        assert_masked(&[(file, source)], &[
            ("if (name) { fs.x(name);", "cut off", "if (name) { anyGlobal(name); }"),
            ("fs.x(name name);", "syntax error", "fs.x(name, name);"),
            ("let root = name;", "`root` is declared twice", "{ let root = name; }"),
            ("const { a: name } = fs;", "`name` is declared twice", "const { name: a } = fs; var name;"),
            ("try {} catch (e) { let e; }", "`e` is declared twice", "try {} catch (e) { var e; }"),
            ("break;", "outside a loop", "done: { break done; }"),
            ("/* nothing */", "only comments", "/* nothing */;"),
        ]);
    }
}

#[test]
#[rustfmt::skip]
fn php() {
    let source = "<?php\nfunction load($name) {\n  // <MASK>\n  return $name;\n}\n";
    assert_masked(&[("load.php", source)], &[
        ("$name = trim($name)", "syntax error", "$name = trim($anything);"),
        ("if ($name) { echo 1;", "never closed", "if ($name) { echo '{'; }"),
        ("# nothing", "only comments", "?> # text <?php"),
        ("} function LOAD() {", "`LOAD` is declared twice", "} function save() {"),
        ("$f = function ($a, $a) {};", "`$a` is declared twice", "$f = function ($a, $b) {};"),
        ("goto out;", "`out` is not defined", "goto out; out: echo 1;"),
        ("continue;", "outside a loop", "switch ($name) { default: continue; }"),
    ]);
}

#[test]
fn a_fragment_may_use_any_name() {
    for (file, block) in [
        ("f.py", "    def f(self):\n        return os.x(limit)"),
        ("f.go", "func f() string { return filepath.Clean(root) }"),
        ("F.java", "Object f() { return Paths.get(root); }"),
    ] {
        let answers = said(
            &Sandbox::new(),
            "native",
            json!({"file": file}),
            &[json!({"block": block})],
        );
        assert!(
            !answers[0].starts_with("invalid"),
            "{file} gave {}",
            answers[0]
        );
    }
}
