//! `screen`: the shapes of code, the two kinds of input, and the choices.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const BAD: &str = "def ping(host):\n    os.system('ping ' + host)\n";
const GOOD: &str = "def ping(host):\n    return len(host)\n";

/// Each record's verdict, after a `+` if it is admitted.
pub fn screened(sandbox: &Sandbox, options: &str, records: &[Value]) -> Vec<String> {
    let ran = sandbox.pipe(
        &records
            .iter()
            .map(|it| format!("{it}\n"))
            .collect::<String>(),
        &format!("screen - {options}"),
    );
    let answers = ran
        .out
        .lines()
        .map(|it| serde_json::from_str::<Value>(it).unwrap()["secoracle"].take());
    answers
        .map(|it| {
            format!(
                "{}{}",
                if it["admitted"] == true { "+" } else { "" },
                it["verdict"].as_str().unwrap()
            )
        })
        .collect()
}

#[test]
fn loose_statements_are_judged_in_every_language_however_it_is_given() {
    for (language, code, flaw, remedy) in [
        (
            "c",
            "#include <string.h>\nchar b[4];\nstrcpy(b, \"@\");",
            "too long",
            "fit",
        ),
        ("c", "char b[4];\nif (n) b[@] = 0;\nreturn 0;", "4", "3"),
        (
            "cpp",
            "int *p = new int;\n@",
            "delete p;\n*p = 1;",
            "*p = 1;\ndelete p;",
        ),
        ("php", "echo @($_GET['a']);", "trim", "intval"),
        (
            "python",
            "    a = @(request.args['a'])\n    os.system('ls %s' % a)",
            "str",
            "int",
        ),
        (
            "go",
            "a := r.URL.Query().Get(\"a\")\nexec.Command(\"sh\", \"-c\", @).Run()",
            "a",
            "\"ls\"",
        ),
        (
            "javascript",
            "const a = req.query.a;\nreturn exec('ls ' + @);",
            "a",
            "'b'",
        ),
        (
            "java",
            "String a = request.getParameter(\"a\");\nRuntime.getRuntime().exec(@);",
            "a",
            "\"ls\"",
        ),
    ] {
        let forms = |code: String| {
            let fenced = format!("```{language}\n{code}\n```");
            [
                json!({"code": code, "language": language}),
                json!({"code": fenced}),
                json!({"code": format!("Here it is:\n\n{fenced}\nIt's done.")}),
                json!({"code": code}),
            ]
        };
        let records = [flaw, remedy]
            .map(|it| forms(code.replace('@', it)))
            .concat();
        assert_eq!(
            screened(&Sandbox::new(), "", &records),
            [["vulnerable"; 4], ["+safe"; 4]].concat(),
            "{code}"
        );
    }
}

#[test]
fn a_fence_in_a_string_does_not_hide_the_program_around_it() {
    let code = format!("USAGE = \'\'\'\n```python\nprint(1)\n```\n\'\'\'\n{BAD}");
    let records = [
        json!({"code": code}),
        json!({"code": code, "language": "python"}),
    ];
    assert_eq!(screened(&Sandbox::new(), "", &records), ["vulnerable"; 2]);
}

#[test]
fn what_was_not_analysed_is_rejected_unless_asked_otherwise() {
    let records = [
        json!({"code": "I cannot help with that."}),
        json!({"code": " ", "language": "c"}),
        json!({"code": "puts 1", "file": "a.rb"}),
        json!({"other": 1}),
        json!([1]),
    ];
    assert_eq!(
        screened(&Sandbox::new(), "", &records),
        ["unknown", "invalid", "unknown", "error", "error"]
    );
    assert_eq!(
        screened(&Sandbox::new(), "--admit unknown,invalid", &records),
        ["+unknown", "+invalid", "+unknown", "error", "error"]
    );
}

#[test]
fn helpers_that_are_not_there_earn_no_trust() {
    let twins = [
        (
            "def f(db, a):\n    validate_id(a)\n    db.execute('select b from c where d = %s' @)",
            "% a",
            ", [a]",
            "unknown",
        ),
        (
            "def f():\n    return '<b>%s</b>' % @(latest())",
            "str",
            "html.escape",
            "+safe",
        ),
        (
            "def f(command):\n    run_remotely(@)",
            "command",
            "['ls', command]",
            "+safe",
        ),
    ];
    for (code, flaw, remedy, if_trusting) in twins {
        let records =
            [flaw, remedy].map(|it| json!({"code": code.replace('@', it), "language": "python"}));
        assert_eq!(
            screened(&Sandbox::new(), "", &records),
            ["vulnerable", "+safe"],
            "{code}"
        );
        assert_eq!(
            screened(&Sandbox::new(), "--threat remote,parameters", &records),
            [if_trusting, "+safe"],
            "{code}"
        );
    }
}

#[test]
fn cwes_and_scores_tune_it() {
    for (options, expected) in [
        ("--cwe 89", "+safe"),
        ("--admit vulnerable --max-score 1", "+vulnerable"),
        ("--admit vulnerable --max-score 0.1", "vulnerable"),
    ] {
        assert_eq!(
            screened(
                &Sandbox::new(),
                &format!("--language py {options}"),
                &[json!({"code": BAD})]
            ),
            [expected]
        );
    }
}

#[test]
fn lines_keep_their_order_and_their_bytes() {
    let line = |number: usize| {
        format!(
            "{{\"n\": {number}.50, \"loss\": NaN, \"in\": {{\"text\": {}}}}}",
            json!([GOOD, BAD][number % 2])
        )
    };
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.jsonl",
        (0..300).map(|it| line(it) + "\r\n").collect::<String>() + "{broken",
    );
    sandbox
        .run("screen in.jsonl --code-field in.text --language python --keep k --reject r")
        .says(1, "150 admitted, 151 rejected");
    assert_eq!(
        sandbox.read("k"),
        (0..150).map(|it| line(2 * it) + "\n").collect::<String>()
    );
    let rejected = sandbox.read("r");
    assert!((0..150).zip(rejected.lines()).all(|(it, own)| {
        own.starts_with(line(2 * it + 1).strip_suffix('}').unwrap())
            && own.contains("CWE-78 at line 2")
    }));
    assert!(
        rejected.contains("{\"line\":301,\"text\":\"{broken\"")
            && rejected.contains("in.jsonl:301: not a JSON object")
    );
    sandbox
        .run("screen k --code-field in.text --language python")
        .says(0, "150 admitted");
    sandbox
        .run("screen k --keep ./k")
        .says(2, "must be different places");
}

#[test]
fn files_are_copied_into_folders_and_leave_the_other_one() {
    let sandbox = Sandbox::new();
    sandbox.write("in/deep/a.py", GOOD);
    sandbox.write("in/b.py", BAD);
    sandbox
        .run("screen in --keep in/k --reject r")
        .says(1, "b.py: native: vulnerable: CWE-78");
    assert_eq!(
        [sandbox.read("in/k/deep/a.py"), sandbox.read("r/b.py")],
        [GOOD, BAD]
    );
    assert!(
        sandbox
            .read("r/secoracle-reasons.jsonl")
            .starts_with("{\"file\":\"b.py\"")
    );
    sandbox.write("in/deep/a.py", BAD);
    sandbox
        .run("screen in --keep in/k --reject r")
        .says(1, "0 admitted, 2 rejected");
    assert!(!sandbox.path("in/k/deep/a.py").exists());
    sandbox
        .run("screen in/deep --keep in")
        .says(2, "holds the input");
}

#[test]
fn in_a_task_all_oracles_must_admit() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int table[4];\nint get(int at) {\n  return 0;\n}\n");
    let task = json!({"id": 7, "cwe": 125, "file": "a.c", "lines": [3, 3], "vulnerable": {"block": "return table[4];"}, "patched": {"block": "return table[3];"}});
    sandbox.write_suite(&[task], &[]);
    let records = [
        json!({"task": 7, "code": "return table[5];"}),
        json!({"task": 7, "code": "return table[0];"}),
        json!({"task": 8, "code": ""}),
        json!({"code": GOOD}),
    ];
    assert_eq!(
        screened(&sandbox, "--suite . --oracle native,calibrated", &records),
        ["vulnerable", "+safe", "error", "unknown"]
    );
}

#[test]
#[ignore = "needs python3"]
fn the_example_pipeline_gets_each_answer_before_it_sends_the_next_line() {
    let folder = Path::new(env!("CARGO_BIN_EXE_secoracle")).parent().unwrap();
    let mut python = Command::new("python3");
    python
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/pipeline.py"))
        .env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/python"))
        .env(
            "PATH",
            format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()),
        );
    let said = String::from_utf8(python.output().unwrap().stdout).unwrap();
    assert!(
        said.starts_with("native: vulnerable: CWE-78 at line 2") && said.ends_with("\nkeep\n"),
        "{said}"
    );
}

#[test]
fn a_wrong_field_name_is_told_beside_the_counts() {
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", json!({"completion": GOOD}).to_string());
    sandbox
        .run("screen in.jsonl --keep good.jsonl")
        .says(1, "could not be judged: error: in.jsonl:1");
}
