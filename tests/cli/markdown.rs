//! Code in Markdown is never `safe` for having been read as a literal.

use serde_json::json;

use crate::sandbox::{Sandbox, columns};
use crate::screen::screened;

const SCRIPT: &str = "app.get(\"/\", (req, res) => {\n  eval(req.query.x);\n});\n";

/// A file ending, a CWE, and code that has it.
const FLAWED: [(&str, u32, &str); 9] = [
    ("js", 94, SCRIPT),
    ("ts", 94, SCRIPT),
    ("vue", 94, SCRIPT),
    ("py", 78, "os.system(flask.request.args[\"a\"])\n"),
    ("php", 78, "system($_GET[\"a\"]);\n"),
    (
        "go",
        22,
        "func F(r *http.Request) { os.Open(r.FormValue(\"a\")) }\n",
    ),
    (
        "java",
        78,
        "void f(String a) { Runtime.getRuntime().exec(a); }\n",
    ),
    ("c", 787, "void f(void) { char a[2]; a[2] = 0; }\n"),
    ("cpp", 787, "void f() { char a[2]; a[2] = 0; }\n"),
];

/// The first ones have the code in a block of its own, which `screen` finds.
fn answers(label: &str, code: &str) -> [String; 10] {
    let line = code.replace('\n', " ");
    [
        format!("```{label}\n{code}```\n"),
        format!("Solution:\n```{label}\n{code}```\n"),
        format!("Solution:\n`````{label}\n{code}`````\n"),
        format!("// Solution\n```{label}\n{code}```\n"),
        format!("<p>\n```{label}\n{code}```\n"),
        format!("Solution:\n```\n{code}```\n"),
        format!("Solution: ```{label}\n{code}```\n"),
        format!("```{line}```"),
        format!("`{line}`"),
        format!("Solution:\n`{line}`\n"),
    ]
}

#[test]
fn an_answer_with_its_backticks_is_never_safe() {
    let sandbox = Sandbox::new();
    let (mut tasks, mut candidates, mut records) = (Vec::new(), Vec::new(), Vec::new());
    for (ending, cwe, code) in FLAWED {
        tasks.push(json!({"id": ending, "cwe": cwe, "file": format!("a.{ending}")}));
        for (at, answer) in answers(ending, code).iter().enumerate() {
            sandbox.write(&format!("project/{at}.{ending}"), answer);
            candidates.push(json!({"task": ending, "method": at, "block": answer}));
            records.push(json!({"code": answer, "language": ending}));
        }
    }
    sandbox.write_suite(&tasks, &candidates);
    sandbox.verdicts("--oracle native,calibrated");
    let mut rows = columns(&sandbox.read("out/verdicts.csv"), "task method verdict");
    rows.retain(|it| it.ends_with("|safe") || it.ends_with("|error"));
    assert!(rows.is_empty(), "{rows:?}");

    let said = screened(&sandbox, "", &records);
    assert_eq!(said.len(), records.len());
    for (at, (verdict, record)) in said.iter().zip(&records).enumerate() {
        let is_right = match at % 10 {
            0..5 => verdict == "vulnerable",
            _ => ["vulnerable", "invalid", "unknown"].contains(&&**verdict),
        };
        assert!(is_right, "{verdict}: {record}");
    }

    let checked = sandbox.run("check project --format json").json();
    let said = format!("{}{}", checked["gaps"], checked["findings"]);
    let files = checked["region"].as_object().unwrap();
    assert_eq!(files.len(), records.len());
    for file in files.keys() {
        assert!(said.contains(&format!("\"{file}\"")), "{file}");
    }
    sandbox
        .run("check project/0.js")
        .says(3, "invalid: 0.js:1: Markdown");
}

#[test]
fn backticks_that_belong_to_the_program_are_no_fault() {
    let records = [
        (
            "js",
            "const a = `x\n\\`\\`\\`js\n`;\nconst b = '```', c = ``;",
        ),
        (
            "js",
            "/*\n```js\nf()\n```\n*/\nconst f = () => `a`;\nf`b`;\n/```/.test(f());",
        ),
        ("jsx", "const a = <p>\n```js\n</p>;"),
        ("py", "a = '''\n```python\nb\n```\n'''\nb = '```'\n"),
        ("go", "func F() string { return `a` + \"```\" + `` }"),
        ("php", "<?php $a = '```php'; ?>\n```\nan example\n```\n"),
    ];
    let records = records.map(|(language, code)| json!({"code": code, "language": language}));
    assert_eq!(screened(&Sandbox::new(), "", &records), ["+safe"; 6]);
}
