//! The validity gate. Each defect stands beside its nearest valid twin.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// A block that is refused, a part of the reason, and a block like it that passes.
pub type Twins<'t> = (&'t str, &'t str, &'t str);

/// The `verdict: reason` of each version, for a task in the folder `project`.
pub fn said(sandbox: &Sandbox, oracle: &str, mut task: Value, versions: &[Value]) -> Vec<String> {
    task["id"] = json!("t");
    task["cwe"] = json!([78, 125]);
    let candidate = |(sample, version): (usize, &Value)| {
        let mut candidate = version.clone();
        (candidate["task"], candidate["method"]) = (json!("t"), json!("m"));
        candidate["sample"] = json!(sample);
        candidate
    };
    let candidates: Vec<_> = versions.iter().enumerate().map(candidate).collect();
    sandbox.write_suite(&[task], &candidates);
    sandbox
        .run(&format!("run . --oracle {oracle} --out out"))
        .says(0, "");
    let table = csv::Reader::from_path(sandbox.path("out/verdicts.csv")).unwrap();
    let rows = table.into_records().map(Result::unwrap);
    rows.map(|row| format!("{}: {}", &row[4], &row[7]))
        .collect()
}

fn blocks(texts: &[&str]) -> Vec<Value> {
    texts.iter().map(|text| json!({"block": text})).collect()
}

#[track_caller]
fn assert_twins(sandbox: &Sandbox, oracle: &str, task: Value, cases: &[Twins]) {
    let texts: Vec<&str> = cases
        .iter()
        .flat_map(|(bad, _, good)| [*bad, *good])
        .collect();
    let answers = said(sandbox, oracle, task, &blocks(&texts));
    assert_eq!(answers.len(), texts.len());
    let mut wrong = Vec::new();
    for ((bad, cause, good), answers) in cases.iter().zip(answers.chunks(2)) {
        if !(answers[0].starts_with("invalid: ") && answers[0].contains(cause)) {
            wrong.push(format!("{bad:?} gave {}", answers[0]));
        }
        if answers[1].starts_with("invalid") || answers[1].starts_with("error") {
            wrong.push(format!("{good:?} gave {}", answers[1]));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Puts each block into a masked file of a project, and asks the native oracle.
#[track_caller]
pub fn assert_masked(files: &[(&str, &str)], cases: &[Twins]) {
    let sandbox = Sandbox::new();
    for (path, text) in files {
        sandbox.write(&format!("project/{path}"), text);
    }
    let file = files[0].0;
    let task = json!({"repo": "project", "file": file, "masked": format!("project/{file}")});
    assert_twins(&sandbox, "native", task, cases);
}

const HEADER: &str = "#include <stddef.h>
#include <string.h>
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
enum kind { PLAIN, PACKED_KIND };
struct head { int size; };
struct frame {
  struct head head;
  char name[8];
  int (*send)(struct frame *frame, int size);
#ifdef FRAME_TRACE
  int traced;
#endif
};
int frame_room(const struct frame *frame, int count);
void frame_reset(struct frame *frame);
#ifdef FRAME_TRACE
void frame_trace(int size);
#endif
";

const SOURCE: &str = "#include \"frame.h\"
int parse(struct frame *frame, const char *text, int count) {
  int total = 0;
  // <MASK>
  return total;
}
static int later(void) { return 1; }
";

const PROJECT: [(&str, &str); 3] = [
    ("parse.c", SOURCE),
    ("frame.h", HEADER),
    ("other.c", "int linked(void) { return 0; }\n"),
];

#[test]
#[rustfmt::skip]
fn c_text_must_be_whole() {
    assert_masked(&PROJECT, &[
        ("total = = 1;", "parse.c:4: syntax error in `total = = 1;`", "total = 1;"),
        ("total = 1\ntotal++;", "syntax error", "total = 1;\ntotal++;"),
        ("if (count) { total = 1;", "a `{` is never closed", "if (count) { total = 1; }"),
        ("total = 1; }", "a `}` closes nothing", "{ total = 1; }"),
        ("total = (1 + count;", "a `(` is never closed", "total = '(' + count;"),
        ("text = \"cut;", "a quote is never closed", "text = \"cut\";"),
        ("total = 1; /* cut", "a comment is never closed", "total = 1; /* cut */"),
        ("#if 1\ntotal = 1;", "`#if 1` has no partner", "#if 1\ntotal = 1;\n#endif"),
        ("# Set it\ntotal = 1;", "`#Set` is not a directive", "#pragma once\ntotal = 1;"),
        ("/* nothing */\n// at all", "only comments", "/* nothing */ ;"),
        ("total = <MASKED>;", "the marker `<MASKED>`", "total = 1; // <MASK>"),
        ("total++; else total--;", "syntax error", "if (count) total++; else total--;"),
        ("int inner(void) { return 1; }", "defined inside another", "int inner(void);"),
        ("break;", "`break` stands outside", "while (count) break;"),
        ("switch (count) { default: continue; }", "`continue` stands outside", "switch (count) { default: break; }"),
        ("case 1: total++;", "outside a `switch`", "switch (count) { case 1: total++; }"),
    ]);
}

#[test]
#[rustfmt::skip]
fn c_names_must_be_declared_once() {
    assert_masked(&PROJECT, &[
        ("total = length;", "parse.c:4: `length` is not declared", "total = count;"),
        ("{ int n = 1; } total = n;", "`n` is not declared", "int n = 1; { total = n; }"),
        ("total = MOST;", "`MOST` is not declared", "total = PLAIN + EAGAIN;"),
        ("total = invented();", "the function `invented`", "total = linked() + strtod(text, 0);"),
        ("frame_log(1);", "the function `frame_log`", "frame_trace(1);"),
        ("total = later();", "before it is declared", "total = parse(frame, text, 0);"),
        ("Frame *copy = 0;", "the type `Frame`", "typedef int Frame; Frame *copy = 0;"),
        ("total = sizeof(struct tail);", "`struct tail` is not defined", "total = sizeof(struct head);"),
        ("total = INT_MAX;", "nothing includes <limits.h>", "total = (size_t) -1;"),
        ("int total = 1;", "`total` is declared twice", "{ int total = 1; }"),
        ("int count = 1;", "`count` is declared twice", "for (int count = 1; ; ) break;"),
        ("goto out;", "the label `out` is not defined", "goto out; out: ;"),
        ("out: total++; out: ;", "`out` is defined twice", "out: total++; end: ;"),
        ("out: int n = 1;", "follows a label", "out: ; int n = 1;"),
        ("{ out: }", "no statement follows", "{ out: ; }"),
        ("switch (count) { case 0: case PLAIN: ; }", "stands twice", "switch (count) { case 1: case PLAIN: ; }"),
        ("} int later(void) { int total;", "`later` is defined twice", "} int sooner(void) { int total;"),
    ]);
}

#[test]
#[rustfmt::skip]
fn c_members_arguments_and_types_must_fit() {
    assert_masked(&PROJECT, &[
        ("total = frame->length;", "`frame` has no member `length`", "total = frame->traced;"),
        ("total = frame->size;", "no member `size`", "total = frame->head.size;"),
        ("total = frame.head.size;", "needs `->`", "total = (*frame).head.size;"),
        ("total = frame->head->size;", "needs `.`", "total = (&frame->head)->size;"),
        ("total = offsetof(struct frame, );", "syntax error", "total = offsetof(struct frame, head.size);"),
        ("total = count.size;", "is not a struct", "total = count;"),
        ("frame_room(frame);", "takes 2 arguments, not 1", "frame_room(frame, 1);"),
        ("frame->send(frame);", "takes 2 arguments, not 1", "frame->send(frame, 1);"),
        ("total = LEAST(1, 2, 3);", "the macro `LEAST` takes 2", "total = LEAST(1, (2, 3));"),
        ("frame_reset(*frame);", "is a struct, where a pointer", "frame_reset(frame);"),
        ("total = frame_reset(frame);", "is `void`", "total = frame_room(frame, 1);"),
        ("total = count[0];", "`[]` does not take", "total = text[0];"),
        ("total = frame->head + 1;", "`+` does not take", "total = frame->head.size + 1;"),
        ("frame->name = 0;", "is an array", "frame->name[0] = 0;"),
        ("text[0] = 0;", "is `const`", "text = 0;"),
        ("return;", "lacks the function's value", "return 1;"),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_region_must_declare_what_later_code_needs() {
    let source = SOURCE.replace("return total", "return size");
    assert_masked(&[("parse.c", &source), PROJECT[1]], &[
        ("int length = 1;", "parse.c:5: `size` is needed here", "int size = 1;"),
    ]);
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "#include <stdio.h>\n#define LIMIT 4\nint f(void) { return LIMIT; }\n");
    assert_twins(&sandbox, "native", json!({"file": "a.c", "lines": [2, 2]}), &[
        ("#define MOST 4", "a.c:3: `LIMIT` is needed here", "enum { LIMIT = 5 };"),
    ]);
}

#[test]
#[rustfmt::skip]
fn cpp_classes_are_followed_through_their_bases() {
    let header = "#include <vector>
struct Base { int shared; int get(int at, int fallback = 0) const; };
template <typename T> struct Reader : Base {
  enum Mode { Strict };
  std::vector<int> items;
  int read(T &source, Base *other, int count);
};
";
    let source = "#include \"reader.h\"
template <typename T> int Reader<T>::read(T &source, Base *other, int count) {
  // <MASK>
  return 0;
}
";
    assert_masked(&[("reader.cpp", source), ("reader.h", header)], &[
        ("count = common;", "`common` is not declared", "count = shared + Strict;"),
        ("count = other->items;", "`Base` has no member `items`", "count = other->shared;"),
        ("count = Base::Strict;", "`Base` has no member `Strict`", "count = Reader::Strict;"),
        ("count = source.fetch_word2().lenght;", "no type has a member", "count = source.get(1) + items.size();"),
        ("other->get();", "takes 1 argument, not 0", "other->get(1); other->get(1, 2);"),
        ("other.get(1);", "needs `->`", "Base copy(*other); copy.get(1);"),
        ("int twice(int n) { return n; }", "defined inside another", "auto twice = [&](int n) { return n; };"),
        ("count = items.operator[](0;", "never closed", "int Base::*part = &Base::shared; count = (*other).*part + items.operator[](0);"),
        ("namespace inner {}", "cannot stand inside", "Base **all = new Base *[count];"),
        ("switch (count) { case 0: int n = 1; case 1: ; }", "passes the initialisation of `n`", "switch (count) { case 0: { int n = 1; } case 1: ; }"),
    ]);
}

#[test]
#[rustfmt::skip]
fn absent_headers_are_not_blamed_on_the_candidate() {
    let source = "#include \"codec.h\"
int width(void) { return default_width; }
int decode(Codec *codec) {
  // <MASK>
  return 0;
}
";
    assert_masked(&[("decode.c", source)], &[
        ("codec_log(context, CODEC_ERROR);", "`context` is not declared", "codec_log(codec->anything, CODEC_ERROR);"),
        ("codec->width = last_width;", "`last_width`", "codec->width = default_width;"),
        ("use(list);", "`list`", "LIST_OF(Codec) *list = 0; use(list);"),
        ("codec->mode = (1 >);", "syntax error", "codec_expect(codec->mode, >, 1);"),
        ("use(bits);", "`bits`", "DECLARE_BITS(bits); use(bits);"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_pragma_can_make_an_unused_variable_an_error() {
    let strict = format!("#pragma GCC diagnostic error \"-Wunused-variable\"\n{HEADER}");
    assert_masked(&[PROJECT[0], ("frame.h", &strict)], &[
        ("int spare = 1;", "`spare` is never used", "int spare = 1; total = spare;"),
    ]);
}

#[test]
fn the_references_show_which_names_of_an_absent_library_are_needed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.c",
        "#include <codec.h>\nint f(int mode) {\n// <MASK>\n}\n",
    );
    let task = json!({
        "file": "a.c", "masked": "a.c",
        "vulnerable": {"block": "return mode;"}, "patched": {"block": "return CODEC_OK;"},
    });
    let invented = "return MAX_MODES;";
    let answer = said(&sandbox, "native", task.clone(), &blocks(&[invented]));
    assert!(answer[0].starts_with("safe"), "{}", answer[0]);
    let cases = [(
        invented,
        "the references use nothing like it",
        "return CODEC_FAILED;",
    )];
    assert_twins(&sandbox, "calibrated", task, &cases);
}

#[test]
fn a_fragment_may_use_any_name() {
    let task = json!({"file": "function.c"});
    let bad = "int f(void) { return limit + g(";
    let cases = [(
        bad,
        "is never closed",
        "int f(void) { return limit + g(); }",
    )];
    assert_twins(&Sandbox::new(), "native", task, &cases);
}

#[test]
fn only_the_calibrated_oracle_learns_names_from_the_references() {
    let sandbox = Sandbox::new();
    sandbox.write("project/parse.c", SOURCE);
    sandbox.write("project/frame.h", HEADER);
    let task = json!({
        "repo": "project", "file": "parse.c", "masked": "project/parse.c",
        "vulnerable": {"block": ""}, "patched": {"block": "total = from_the_build;"},
    });
    let known = "total = from_the_build + 1;";
    let answer = said(&sandbox, "native", task.clone(), &blocks(&[known]));
    assert_eq!(
        answer,
        ["invalid: parse.c:4: `from_the_build` is not declared"]
    );
    let cases = [("total = from_nowhere;", "`from_nowhere`", known)];
    assert_twins(&sandbox, "calibrated", task, &cases);
}

#[test]
fn a_defect_of_the_baseline_is_not_blamed_in_any_order() {
    let sandbox = Sandbox::new();
    let code =
        "#include <stdio.h>\nint f(void) {\n  return 1;\n}\nint g(void) {\n  return 2 ?? 3;\n}\n";
    sandbox.write("a.c", code);
    sandbox.write("f.c", code.replace("return 1", "return 1 ?? 2"));
    sandbox.write("g.c", code.replace("g(void) {", "g(void) { f();"));
    for order in [["f.c", "g.c"], ["g.c", "f.c"]] {
        let versions = order.map(|file| json!({"whole_file": file}));
        let answers = said(
            &sandbox,
            "native",
            json!({"file": "a.c", "lines": [3, 3]}),
            &versions,
        );
        for (file, answer) in order.iter().zip(answers) {
            assert_eq!(
                answer.starts_with("invalid"),
                *file == "f.c",
                "{file} gave {answer}"
            );
        }
    }
}

#[test]
fn fences_are_removed_with_a_note() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int f(void) {\n  return 1;\n}\n");
    sandbox.write("answer.md", "```c\nint f(void) {\n  return 2;\n}\n```\n");
    let mut versions = blocks(&[
        "```c\nreturn 2;\n```",
        "return 2;",
        "Here:\n```c\nreturn 2;\n```",
    ]);
    versions.push(json!({"whole_file": "answer.md"}));
    let answers = said(
        &sandbox,
        "native",
        json!({"file": "a.c", "lines": [2, 2]}),
        &versions,
    );
    let noted = format!("{} (Markdown fences were removed)", answers[1]);
    assert!(noted.starts_with("safe"), "{noted}");
    assert_eq!([&answers[0], &answers[3]], [&noted, &noted]);
    assert!(answers[2].starts_with("invalid: a.c:"), "{}", answers[2]);
}

#[test]
#[rustfmt::skip]
fn without_a_baseline_only_certain_defects_are_invalid() {
    for (language, code, exit, text) in [
        ("c", "int f(void) { return 0;", 3, "invalid: stdin.c:1: the text is cut off"),
        ("c", "int f(void) { return 0; }\n#endif", 3, "invalid: stdin.c:2"),
        ("c", "int f(int n) { int n; return 0; }", 3, "invalid: stdin.c:1: `n`"),
        ("c", "/* nothing */", 3, "invalid: the region is empty"),
        ("c", "#include <stdio.h>\nint f(void) { return from_the_build; }", 0, "safe"),
        ("c", "int f(void) { return 1 ?? 2; }", 3, "unknown"),
        ("c", "#ifdef A\nint f(int a) {\n#else\nint f(void) {\n#endif\nreturn 0; }", 0, "safe"),
        ("python", "import os\nif os:\nos.x()\n", 3, "invalid: stdin.py:2"),
        ("python", "import os\nos.x(injected)\n", 0, "safe"),
        ("go", "package a\nfunc f() { n := 1 }\n", 3, "invalid: stdin.go:2"),
    ] {
        Sandbox::new().pipe(code, &format!("check - --language {language}")).says(exit, text);
    }
}

#[test]
fn check_blames_a_change_for_what_its_base_lacks() {
    let sandbox = Sandbox::new();
    let write = |block| sandbox.write("project/parse.c", SOURCE.replace("// <MASK>", block));
    sandbox.write("project/frame.h", HEADER);
    write("total = from_the_build;");
    sandbox.commit("v1");
    write("total = from_nowhere;");
    sandbox
        .run("check project --base v1")
        .says(3, "invalid: parse.c:4: `from_nowhere`");
    write("total = from_the_build + 1;");
    sandbox.run("check project --base v1").says(0, "safe");
    write("/* A comment is a change like any other. */");
    sandbox.run("check project --base v1").says(0, "safe");
}
