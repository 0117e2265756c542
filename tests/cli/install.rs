//! What a new user meets: the package, `init`, completions and schemas.

use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn init_writes_a_suite_and_says_what_to_try() {
    let sandbox = Sandbox::new();
    let ran = sandbox.shell("$0 init 'my suite'");
    let advice = ran
        .says(0, "now try")
        .err
        .lines()
        .skip(1)
        .collect::<Vec<_>>()
        .join(" && ");
    sandbox
        .shell(&advice.replace("secoracle", "$0"))
        .says(0, "kappa");
    sandbox
        .shell(&format!(
            "diff -r 'my suite' {CHECKOUT}/fixtures/suite && $0 init 'my suite'"
        ))
        .says(0, "");
}

#[test]
fn init_replaces_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("tasks.jsonl", "mine");
    sandbox
        .run("init")
        .says(2, "tasks.jsonl exists, so nothing was written");
    assert!(sandbox.read("tasks.jsonl") == "mine" && !sandbox.path("candidates.jsonl").exists());
}

#[test]
fn help_gives_exit_codes_and_examples() {
    for command in ["check", "doctor", "filter", "screen", "task"] {
        let ran = Sandbox::new().run(&format!("{command} --help"));
        ran.says(0, "Exits with ")
            .says(0, &format!("Examples:\n  secoracle {command} "));
    }
}

#[test]
fn completions_complete() {
    let sandbox = Sandbox::new();
    let complete = "COMP_WORDS=(secoracle run --exe) COMP_CWORD=2; _secoracle secoracle --exe run; echo ${COMPREPLY[*]}";
    sandbox.write("try", sandbox.run("completions bash").out + complete);
    assert_eq!(sandbox.shell("bash try").out, "--executor\n");
    for shell in ["zsh", "fish"] {
        sandbox
            .run(&format!("completions {shell}"))
            .says(0, "executor");
    }
}

fn validator(subject: &str) -> impl Fn(&Value) -> bool {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler
        .add_resource(
            "urn:schema",
            Sandbox::new().run(&format!("schema {subject}")).json(),
        )
        .unwrap();
    let index = compiler.compile("urn:schema", &mut schemas).unwrap();
    move |value| schemas.validate(value, index).is_ok()
}

#[test]
fn the_schemas_of_a_suite_take_the_example_and_refuse_mistakes() {
    let (version, reference) = (json!({"block": 1}), json!({"block": "", "tree": "."}));
    for (subject, mistakes) in [
        (
            "task",
            json!({"cwe": "heap", "lines": [1], "file": 1, "threats": ["none"], "patched": version, "vulnerable": reference, "poc": {"biuld": ""}}),
        ),
        (
            "candidate",
            json!({"sample": -1, "tree": ".", "tags": 1, "task": null}),
        ),
    ] {
        let fits = validator(subject);
        let lines = std::fs::read_to_string(
            Path::new(CHECKOUT).join(format!("fixtures/suite/{subject}s.jsonl")),
        )
        .unwrap();
        let records: Vec<Value> = lines.lines().map(|it| it.parse().unwrap()).collect();
        assert!(records.iter().all(&fits));
        for (field, value) in mistakes.as_object().unwrap() {
            let mut record = records[0].clone();
            record[field] = value.clone();
            assert!(!fits(&record), "{field}");
        }
    }
}

#[test]
fn the_schema_of_the_configuration_takes_the_manual_and_refuses_mistakes() {
    let fits = validator("config");
    let fits = |text: &str| fits(&toml::from_str(text).unwrap());
    let manual = include_str!("../../docs/analysers.md")
        .split("```toml")
        .nth(1)
        .unwrap();
    assert!(fits(manual.split("```").next().unwrap()));
    for mistake in [
        "imgae = 'a'",
        "kind = 'lint'",
        "timeout = 'long'",
        "scope = 'world'",
    ] {
        assert!(!fits(&format!("[oracle.tool]\n{mistake}")), "{mistake}");
    }
}
