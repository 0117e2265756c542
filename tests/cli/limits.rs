//! Input past a limit is refused with its cause, under a cap on memory.

use serde_json::json;

use crate::sandbox::{Ran, Sandbox, assert_rows, columns};

/// A file's name, and the text before and after an expression in a function.
const FRAMES: [(&str, &str, &str); 8] = [
    ("a.c", "int f(int a) { return ", "; }\n"),
    ("a.cpp", "int f(int a) { return ", "; }\n"),
    ("a.py", "def f(a):\n    return ", "\n"),
    ("a.php", "<?php function f() { return ", "; }\n"),
    ("a.js", "function f(a) { return ", "; }\n"),
    ("a.ts", "function f(a) { return ", "; }\n"),
    ("a.go", "package a\nfunc f(a int) int { return ", " }\n"),
    ("A.java", "class A { int f(int a) { return ", "; } }\n"),
];

/// The cap of 1.5 GiB counts the 256 MiB that a thread reserves for its stack.
fn capped(sandbox: &Sandbox, arguments: &str) -> Ran {
    sandbox.shell(&format!("ulimit -d 1572864; exec $0 {arguments} --jobs 1"))
}

/// A file of this size that takes no room on the disk.
fn sparse(sandbox: &Sandbox, path: &str, start: &str, bytes: u64) {
    sandbox.write(path, start);
    std::fs::File::options()
        .write(true)
        .open(sandbox.path(path))
        .unwrap()
        .set_len(bytes)
        .unwrap();
}

#[test]
fn deep_code_is_undecided_in_every_language() {
    let sandbox = Sandbox::new();
    // Line breaks keep it from being taken as minified.
    let nest = |open: &str, close: &str, depth: usize| {
        format!("({}1{})", open.repeat(depth), close.repeat(depth)).replace('\n', "\n    ")
    };
    for (name, before, after) in FRAMES {
        for (open, close) in [
            ("(\n", ")\n"),
            ("- \n", ""),
            ("f(\n", ")\n"),
            ("", "+\n1"),
            ("", ".\na"),
        ] {
            sandbox.write(
                name,
                format!("{before}{}{after}", nest(open, close, 10_000)),
            );
            capped(&sandbox, &format!("check {name}")).says(3, "nests more than");
        }
        sandbox.write(name, format!("{before}{}{after}", nest("- \n", "", 3900)));
        assert!([0, 3].contains(&capped(&sandbox, &format!("check {name}")).code));
        sandbox.write(name, format!("{before}{}{after}", nest("(\n", ")\n", 150)));
        capped(&sandbox, &format!("check {name}")).says(0, "safe");
    }
}

#[test]
fn macros_and_includes_cannot_grow_without_end() {
    let sandbox = Sandbox::new();
    let doubling: String = (1..40)
        .map(|n| format!("#define M{n} M{0} M{0}\n", n - 1))
        .collect();
    sandbox.write(
        "a.c",
        format!("#define M0 a++;\n{doubling}void f(int a) {{ M39 }}\n"),
    );
    capped(&sandbox, "check a.c").says(3, "tokens");
    for longer in ["a##a", "#a"] {
        let (open, close) = ("Q(".repeat(60), ")".repeat(60));
        let macros = format!("#define P(a) {longer}\n#define Q(a) P(a)\n");
        sandbox.write(
            "a.c",
            format!("{macros}void f(int a) {{ {open}a{close}; }}\n"),
        );
        capped(&sandbox, "check a.c").says(3, "tokens");
    }
    sandbox.write(
        "a.c",
        "#include \"a.c\"\n#include \"a.c\"\nvoid f(void) { char a[1]; a[1] = 0; }\n",
    );
    capped(&sandbox, "check a.c").says(1, "CWE");
}

/// Lines in which `NEW` is the line's number, and `OLD` that of the line before.
fn chain(line: &str, length: usize) -> String {
    let numbered = |n: usize| {
        line.replace("NEW", &n.to_string())
            .replace("OLD", &(n - 1).to_string())
            + "\n"
    };
    (1..=length).map(numbered).collect()
}

#[test]
fn declarations_cannot_grow_without_end() {
    let sandbox = Sandbox::new();
    for (first, line, length) in [
        ("typedef int t0;", "typedef tOLD tNEW;", 6_000),
        ("typedef int t0;", "typedef tOLD (*tNEW)(tOLD, tOLD);", 60),
        ("struct t0 { int a; };", "struct tNEW : tOLD, tOLD {};", 60),
    ] {
        let user = format!("int f(t{length} *a) {{ return sizeof *a; }}");
        sandbox.write("a.cpp", format!("{first}\n{}{user}\n", chain(line, length)));
        let region = format!("--region a.cpp:{0}-{0}", length + 2);
        capped(&sandbox, &format!("check a.cpp {region}")).says(3, "through too many others");
    }
}

#[test]
fn a_spent_budget_names_its_function_and_spares_the_others() {
    let sandbox = Sandbox::new();
    // Reading the last copy recurses through all the others.
    let copies = chain("struct s vNEW = vOLD;", 20_000);
    let costly = format!(
        "struct s {{ int a; }};\nint costly(struct s v0) {{\n{copies}return v20000.a;\n}}\n"
    );
    let reason = "the analysis of `costly` ran out of its budget";
    sandbox.write("a.c", &costly);
    capped(&sandbox, "check a.c --cwe 416").says(3, reason);

    // After work that heavy, the rest of the file is shared among threads.
    let flawed = chain("void fNEW(void) { char b[NEW]; b[NEW] = 0; }", 40);
    sandbox.write("a.c", costly + &flawed);
    let [alone, shared] = [1, 3].map(|jobs| {
        let ran = sandbox.run(&format!("check a.c --cwe 787 --format json --jobs {jobs}"));
        ran.says(1, reason);
        serde_json::from_str::<serde_json::Value>(&ran.out).unwrap()
    });
    assert_eq!(alone["findings"].as_array().unwrap().len(), 40);
    assert_eq!(alone, shared);
}

#[test]
fn a_question_that_the_prover_gives_up_on_is_counted() {
    let sandbox = Sandbox::new();
    let steps = chain("if (use(NEW)) at += 2; else at -= 2;", 12);
    let (head, tail) = ("int f(void) {\nchar b[49]; int at = 24;", "b[at] = 0;\n}");
    sandbox.write(
        "a.c",
        format!("int use(int);\n{head}\n{steps}if (at == 23) at = 99;\n{tail}\n"),
    );
    let ran = sandbox.run("check a.c --format json");
    let output: serde_json::Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!(output["open_questions"], 1);
    ran.says(0, "the prover gave up on 1 question");
}

#[test]
fn a_flaw_of_a_further_configuration_leaves_a_gap() {
    let sandbox = Sandbox::new();
    for (index, code, said) in [(8, 3, "not the default"), (7, 0, "safe")] {
        let arm = format!("#ifdef FAST\nb[{index}] = 0;\n#endif");
        sandbox.write("a.c", format!("void f(void) {{\nchar b[8];\n{arm}\n}}\n"));
        sandbox.run("check a.c").says(code, said);
        sandbox.run("check a.c --region a.c:2-5").says(code, said);
    }
    let arms = chain("#elif KIND == NEW\nuse(NEW);", 9);
    sandbox.write(
        "a.c",
        format!("void use(int);\nvoid f(void) {{\n#if KIND == 0\n{arms}#endif\n}}\n"),
    );
    sandbox
        .run("check a.c")
        .says(3, "none of the first 8 configurations");
}

#[test]
fn a_long_line_is_read_in_c_and_is_minified_elsewhere() {
    let sandbox = Sandbox::new();
    for (name, before, after) in FRAMES {
        sandbox.write(name, format!("{before}1{}{after}", " ".repeat(200_000)));
        let (code, said) = if name.starts_with("a.c") {
            (0, "safe")
        } else {
            (3, "minified")
        };
        capped(&sandbox, &format!("check {name} --region {name}:1-2")).says(code, said);
    }
}

#[test]
fn a_huge_file_is_refused_and_ends_no_run() {
    let sandbox = Sandbox::new();
    sparse(&sandbox, "project/a.c", "int a;", 8 << 30);
    capped(&sandbox, "check project").says(3, "limit of 32 MiB");
    capped(&sandbox, "check project --region a.c:1-1").says(2, "limit of 32 MiB");
    capped(&sandbox, "check project --diff project/a.c").says(2, "limit of 32 MiB");
    capped(&sandbox, "check - --language c < /dev/zero").says(2, "limit of 32 MiB");
    capped(&sandbox, "screen project").says(1, "limit of 32 MiB");
    sandbox
        .run("compare project/a.c --truth poc")
        .says(2, "limit of 2048 MiB");

    let task = |id, file| json!({"id": id, "cwe": 787, "file": file});
    let version = |task, kind: &str, value| json!({"task": task, "method": kind, kind: value});
    let mut candidates = Vec::from(
        ["block_file", "whole_file", "patch_file"].map(|it| version("t", it, "project/a.c")),
    );
    candidates.extend([
        version("t", "block", "int a;"),
        version("u", "block", "int a;"),
    ]);
    sandbox.write_suite(&[task("t", "b.c"), task("u", "project/a.c")], &candidates);
    capped(&sandbox, "run . --oracle native --out out").says(0, "wrote");
    let refused = ("error", "limit of 32 MiB");
    assert_rows(
        &columns(&sandbox.read("out/verdicts.csv"), "verdict reason"),
        &[refused, refused, refused, ("safe", ""), refused],
    );
}

#[test]
fn a_huge_or_deep_record_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    sparse(&sandbox, "tasks.jsonl", "\n{", 8 << 30);
    capped(&sandbox, "run . --oracle native --out out").says(
        2,
        "tasks.jsonl:2: the line is larger than the limit of 64 MiB",
    );
    sandbox.write("tasks.jsonl", "[".repeat(100_000));
    capped(&sandbox, "run . --oracle native --out out").says(2, "tasks.jsonl:1: not JSON");
    sandbox
        .run("filter tasks.jsonl --region a.c:1-1")
        .says(2, "tasks.jsonl");
    sandbox.write("rules/deep.toml", format!("a = {}", "[".repeat(100_000)));
    sandbox.run("rules list --rules rules").says(2, "deep.toml");

    let records = r#"head -c 70000000 /dev/zero; echo; echo '{"code": "int a;", "language": "c"}'"#;
    sandbox
        .shell(&format!("({records}) | $0 screen -"))
        .says(1, "limit of 64 MiB")
        .says(1, r#""admitted":true"#);
}

#[test]
fn tangled_loops_are_named_as_the_cause() {
    let sandbox = Sandbox::new();
    let lines = |line: fn(usize) -> String| String::from_iter((0..1500).rev().map(line));
    let (labels, jumps) = (
        lines(|it| format!("l{it}:\n")),
        lines(|it| format!("if ($a) goto l{it};\n")),
    );
    sandbox.write(
        "a.php",
        format!("<?php function f($a) {{\n{labels}{jumps}}}\n"),
    );
    capped(&sandbox, "check a.php").says(3, "the loops of `f` are too tangled to follow");
}
