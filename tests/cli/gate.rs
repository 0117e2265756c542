//! `check` as a gate: paths, the index, merge bases, accepted findings, SARIF, the hook and the workflow.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::{CODE, Ran, Sandbox};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
const CLEAN: &str = "void f(void) {\n  strong(1);\n}\n";
const OVERFLOW: &str = "void f(void) { char a[2]; a[2] = 0; }\n";
const ACCEPTED: &str = "project/secoracle-accepted.toml";

/// A repository with one clean file, tagged `first`.
fn project() -> Sandbox {
    let mut sandbox = Sandbox::new();
    let binaries = Path::new(env!("CARGO_BIN_EXE_secoracle")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let home = sandbox.path("home").display().to_string();
    sandbox.1 = vec![
        ("PATH", path),
        ("PRE_COMMIT_HOME", home),
        ("GIT_CONFIG_GLOBAL", "/dev/null".into()),
    ];
    sandbox.write("project/a.c", CLEAN);
    sandbox.commit("first");
    sandbox.git("-C project config user.name Test");
    sandbox.git("-C project config user.email test@example.invalid");
    sandbox
}

fn inside(sandbox: &Sandbox, script: &str) -> Ran {
    sandbox.shell(&format!("cd project && {script}"))
}

fn run(sandbox: &Sandbox, arguments: &str) -> Ran {
    inside(
        sandbox,
        &format!("$0 {arguments} --rules ../rules --cwe 1240"),
    )
}

#[test]
fn several_paths_are_one_project() {
    let sandbox = project();
    sandbox.write("project/vendor/b.c", CODE);
    sandbox.write("project/lib/c.c", CLEAN);
    sandbox.write("project/README.md", "Hello");
    run(&sandbox, "check a.c lib README.md a.c")
        .says(0, "2 files in the region")
        .says(0, "skipped 1 other file: README.md");
    run(&sandbox, "check a.c vendor/b.c").says(1, "at vendor/b.c:2");
    run(&sandbox, "check a.c lib --base first").says(0, "1 file in the region");
    run(&sandbox, "check a.c absent.c").says(2, "cannot open absent.c");
    run(&sandbox, "check a.c -").says(2, "one of several paths");
    std::fs::remove_dir_all(sandbox.path("project/.git")).unwrap();
    run(&sandbox, "check lib/c.c vendor/b.c").says(1, "at vendor/b.c:2");
    run(&sandbox, "check --staged").says(2, "is in no git work tree");
}

#[test]
fn staged_judges_the_index_and_not_the_work_tree() {
    let sandbox = project();
    sandbox.write("project/a.c", CODE);
    run(&sandbox, "check --staged").says(0, "0 files in the region");
    sandbox.write("project/README.md", "Hello");
    sandbox.git("-C project add --all");
    std::fs::remove_file(sandbox.path("project/a.c")).unwrap();
    run(&sandbox, "check --staged").says(1, "weak(1);");
    run(&sandbox, "check --staged a.c").says(1, "at a.c:2");
    run(&sandbox, "check --staged README.md").says(0, "skipped 1");
    run(&sandbox, "check --staged b.c").says(2, "b.c is not in the index");

    sandbox.git("-C project commit --message second");
    run(&sandbox, "check --staged").says(0, "safe");
    run(&sandbox, "check --staged --base first").says(1, "at a.c:2");
    symlink("../outside.c", sandbox.path("project/link.c")).unwrap();
    sandbox.git("-C project add link.c");
    run(&sandbox, "check --staged").says(3, "a link that leaves the project");
    sandbox.git("-C project checkout --orphan unborn");
    run(&sandbox, "check --staged").says(1, "at a.c:2");
}

#[test]
fn a_git_hook_judges_the_index_that_is_about_to_be_committed() {
    let sandbox = project();
    let hook = "project/.git/hooks/pre-commit";
    sandbox.write(hook, "#!/bin/sh\nexec secoracle check --staged\n");
    std::fs::set_permissions(sandbox.path(hook), PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.write("project/a.c", OVERFLOW);
    for commit in [
        "commit -am x",
        "commit -m x a.c",
        "add a.c; git commit -m x",
    ] {
        inside(&sandbox, &format!("git {commit}")).says(1, "vulnerable: CWE-");
    }
}

#[test]
fn three_dots_take_the_merge_base() {
    let sandbox = project();
    sandbox.write("project/a.c", CODE);
    sandbox.commit("parted");
    sandbox.write("project/a.c", CLEAN);
    sandbox.commit("mended");
    sandbox.git("-C project checkout -b work parted");
    sandbox.write("project/b.c", CLEAN);
    sandbox.commit("own");
    run(&sandbox, "check . --base mended").says(1, "at a.c:2");
    run(&sandbox, "check . --base mended...").says(0, "1 file in the region");
    run(&sandbox, "check . --base mended...HEAD").says(0, "safe");
    run(&sandbox, "check . --base mended...first").says(2, "only what is checked out");
    run(&sandbox, "check . --base absent...").says(2, "cannot find commit absent");
    sandbox.git("-C project checkout --orphan apart");
    sandbox.commit("alone");
    run(&sandbox, "check . --base mended...").says(2, "no merge base");
}

#[test]
fn files_in_other_languages_are_listed_and_a_flag_weighs_them() {
    let sandbox = project();
    sandbox.write("project/Dockerfile", "FROM scratch\n");
    sandbox.write("project/LICENSE", "Free\n");
    let change = |flag| run(&sandbox, &format!("check . --base first {flag}"));
    change("").says(0, "did not read 1 file in other languages: Dockerfile");
    change("--fail-on-unread all").says(3, "unknown: Dockerfile:1");
    sandbox.write("project/deploy", "#!/bin/sh\nrm x\n");
    sandbox.write("project/main.rs", "fn main() {}\n");
    change("").says(3, "unknown: deploy:1");
    let lenient = change("--fail-on-unread none --format json");
    let listed = json!(["Dockerfile", "deploy", "main.rs"]);
    assert_eq!(lenient.says(0, "").json()["other_languages"], listed);
    sandbox.git("-C project add --all");
    let diff = "git diff first | $0 check . --diff - --fail-on-unread none --format json";
    assert_eq!(inside(&sandbox, diff).json()["other_languages"], listed);
}

#[test]
fn an_accepted_finding_survives_shifted_lines_but_no_edit_and_no_copy() {
    let sandbox = project();
    let code = CODE.replace("weak(1)", "weak(\"hunter2\")");
    sandbox.write("project/a.c", &code);
    let report = run(&sandbox, "check . --format json").json();
    let id = report["findings"][0]["id"].as_str().unwrap();
    run(&sandbox, "check .").says(1, &format!("id {id}"));
    run(&sandbox, "accept . --id 00 --reason x").says(2, "no finding here has the id `00`");
    run(&sandbox, "accept . --every --reason ' '").says(2, "--reason is empty");
    let accept = format!("accept . --id {id} --reason 'a \"checksum\"'");
    run(&sandbox, &accept).says(0, "added 1 finding");
    run(&sandbox, &accept).says(0, "added 0 findings");
    let file = sandbox.read(ACCEPTED);
    assert!(file.starts_with("format_version = 1\n") && !file.contains("hunter2"));

    sandbox.write("project/a.c", format!("\n\n{}", code.replace("  ", "\t")));
    let ran = run(&sandbox, "check .");
    assert!(
        !ran.says(0, "accepted 1 finding: a.c:4")
            .out
            .contains("error")
    );
    run(&sandbox, "check . --all").says(0, "accepted: a \"checksum\"");
    let report = run(&sandbox, "check . --format json").json();
    assert_eq!(report["accepted"][0]["reason"], "a \"checksum\"");
    let sarif = |flag| run(&sandbox, &format!("check . --format sarif {flag}")).json();
    assert_eq!(sarif("")["runs"][0]["results"], json!([]));
    assert_eq!(
        sarif("--all")["runs"][0]["results"][0]["suppressions"][0]["kind"],
        "external"
    );
    run(&sandbox, "check . --oracle native:file").says(0, "accepted 1 finding");
    run(&sandbox, "screen a.c").says(1, "CWE-1240");

    sandbox.write("project/a.c", &code);
    sandbox.commit("accepted");
    let copy = code.replacen("{\n", "{\n  weak(\"hunter2\");\n  between();\n", 1);
    for changed in [copy, code.replace("hunter2", "other")] {
        sandbox.write("project/a.c", changed);
        run(&sandbox, "check .").says(1, "error[weak-hash]");
        run(&sandbox, "check . --base accepted").says(1, "(1 finding,");
    }
}

#[test]
fn a_change_cannot_accept_its_own_findings() {
    let sandbox = project();
    sandbox.write("project/a.c", CODE);
    run(&sandbox, "accept . --every --reason fine").says(0, "added 1");
    let diff = |options| {
        sandbox.write(
            "change.diff",
            sandbox.git(&format!("-C project diff {options}")),
        );
        run(&sandbox, "check . --diff ../change.diff")
    };
    diff("").says(1, "once the change is part of the base");
    sandbox.git("-C project add --all");
    let all = |code, text| {
        run(&sandbox, "check --staged").says(code, text);
        run(&sandbox, "check . --base HEAD...").says(code, text);
        diff("HEAD").says(code, text);
    };
    all(1, "a change cannot accept its own findings");
    sandbox.git("-C project commit --message accept secoracle-accepted.toml");
    all(0, "accepted 1 finding");
    run(&sandbox, "check . --base first").says(1, "vulnerable");
    diff("first").says(1, "vulnerable");
}

#[test]
fn a_faulty_file_of_accepted_findings_is_refused_with_its_place() {
    let sandbox = project();
    let entry = "format_version = 1\n[[accepted]]\nid = '00'\n";
    for (text, cause) in [
        (
            "format_version = 2\nnew = 1".into(),
            "toml:1:18: this release reads format version 1",
        ),
        (String::new(), "missing field `format_version`"),
        (entry.into(), "toml:2:1: missing field `reason`"),
        (
            format!("{entry}reason = ''"),
            "toml:2:1: the `reason` is empty",
        ),
        (format!("{entry}line = 3"), "toml:4:1: unknown field `line`"),
    ] {
        sandbox.write(ACCEPTED, text);
        run(&sandbox, "check .").says(2, cause);
    }
    sandbox.commit("broken");
    sandbox.write(ACCEPTED, "format_version = 1\n");
    run(&sandbox, "check . --base broken").says(0, "safe");
}

/// Projects keep ids in their files.
#[test]
fn an_id_is_the_same_in_every_release() {
    let sandbox = project();
    sandbox.write("project/a.c", CODE);
    let owner = blake3::hash(b"old(void)");
    let digest = blake3::hash(format!("weak-hash\0a.c\0{owner}\0old\0weak(1)").as_bytes()).to_hex();
    run(&sandbox, "check .").says(1, &format!("id {}\n", &digest[..16]));
}

#[test]
fn sarif_has_what_github_needs() {
    let sandbox = project();
    let rules = crate::sandbox::RULES.replace("`{name}` has", "`{harm}` has");
    sandbox.write("rules/hash.toml", rules);
    let log = |start: &str| {
        let calls = "void f(void) {\n  weak(\"{0}\");\n  weak(\"{0}\");\n}\n";
        sandbox.write("project/a.c", format!("{start}{calls}"));
        run(&sandbox, "check . --format sarif").json()["runs"][0].take()
    };
    let (first, shifted) = (log(""), log("\n\n"));
    for rule in first["tool"]["driver"]["rules"].as_array().unwrap() {
        let score = rule["properties"]["security-severity"].as_str().unwrap();
        assert!((0.1..=10.0).contains(&score.parse::<f64>().unwrap()));
        assert!(
            rule["help"]["text"]
                .as_str()
                .unwrap()
                .contains("cwe.mitre.org")
        );
        assert!(rule["fullDescription"]["text"].as_str().unwrap().len() <= 1024);
    }
    let hash = |log: &Value, at: usize| {
        log["results"][at]["partialFingerprints"]["primaryLocationLineHash"].clone()
    };
    assert!(hash(&first, 1).is_string() && hash(&first, 0) != hash(&first, 1));
    assert_eq!(hash(&first, 1), hash(&shifted, 1));
    assert_eq!(
        first["results"][0]["message"]["text"],
        "`weak(\"{{0}}\")` has collisions"
    );
}

#[test]
fn a_verdict_says_what_was_looked_for() {
    let sandbox = project();
    sandbox.write("project/b.py", "print(1)\n");
    let asked = |options| inside(&sandbox, &format!("$0 check . {options}"));
    asked("--cwe 502").says(3, "looked for nothing in C; CWE-502 in Python\n");
    let all = asked("--format json").json()["looked_for"].take();
    let has = |language: &str, cwe| all[language].as_array().unwrap().contains(&json!(cwe));
    assert!(has("c", 416) && has("python", 89) && !has("python", 416));
}

#[test]
fn the_code_beside_a_finding_of_a_secret_is_masked() {
    let sandbox = project();
    sandbox.write(
        "rules/hash.toml",
        crate::sandbox::RULES.replace("1240", "798"),
    );
    sandbox.write("project/a.c", CODE.replace("weak(1)", "weak(\"hunter2é\")"));
    let ran = inside(&sandbox, "$0 check . --rules ../rules --cwe 798");
    assert!(!ran.says(1, "weak(\"********\");").out.contains("hunter2"));
}

#[test]
fn a_secret_is_masked_in_the_other_findings_of_its_line() {
    let sandbox = Sandbox::new();
    let code = "import requests\nrequests.get('https://ann:hunter22@shop.test', verify=False)\n";
    sandbox.write("a.py", code);
    let ran = sandbox.run("check a.py");
    assert!(!ran.says(1, "CWE-295").out.contains("hunter22"));
}

#[test]
fn a_copy_of_accepted_code_under_another_owner_has_its_own_id() {
    let python = "import os\nfrom flask import request\n";
    let files = [
        (
            "a.py",
            python,
            "class OWNER:\n  def get(self):\n    os.system(request.args['h'])\n",
        ),
        (
            "b.py",
            python,
            "@app.get('/OWNER')\ndef get():\n  os.system(request.args['h'])\n",
        ),
        (
            "a.go",
            "package a\nimport (\"net/http\"; \"os/exec\")\n",
            "type OWNER int\nfunc (OWNER) Get(r *http.Request) { exec.Command(r.FormValue(\"c\")).Run() }\n",
        ),
        (
            "a.js",
            "",
            "on(paths.OWNER, () => { eval(location.hash) });\n",
        ),
        (
            "b.js",
            "",
            "const OWNER = { get() { eval(location.hash) } };\n",
        ),
        (
            "a.html",
            "",
            "<script>class OWNER { get() { eval(location.hash) } }</script>\n",
        ),
        (
            "a.cpp",
            "",
            "struct OWNER { void get() { char a[2]; a[2] = 0; } };\n",
        ),
    ];
    let sandbox = project();
    let write = |owners: &[&str]| {
        for (name, start, code) in files {
            let copies = String::from_iter(owners.iter().map(|it| code.replace("OWNER", it)));
            sandbox.write(&format!("project/{name}"), format!("{start}{copies}"));
        }
    };
    write(&["Admin"]);
    inside(&sandbox, "$0 accept . --every --reason admin").says(0, "added 7 findings");
    sandbox.commit("accepted");
    write(&["Public", "Admin"]);
    inside(&sandbox, "$0 check . --base accepted").says(1, "(7 findings,");
    let report = inside(&sandbox, "$0 check . --format json").json();
    let accepted = report["accepted"].as_array().unwrap();
    assert_eq!(accepted.len(), 7);
    for (old, new) in accepted.iter().zip(report["findings"].as_array().unwrap()) {
        assert_ne!(old["finding"]["id"], new["id"]);
    }
}

#[test]
fn a_secret_that_is_accepted_or_outside_the_region_stays_masked() {
    let sandbox = project();
    let code = "import os\nfrom flask import request\ndef f():\n  h = request.args['h']\n  \
        password = 'Zx9qLm2Vt7Rb4Kd8'\n  os.system(h)\n";
    sandbox.write("project/a.py", code);
    let is_masked = |options| {
        let ran = inside(&sandbox, &format!("$0 check a.py {options}"));
        assert!(!ran.says(1, "password = '***").out.contains("Zx9q"));
    };
    is_masked("--region a.py:6");
    inside(
        &sandbox,
        "$0 accept a.py --region a.py:5 --every --reason x",
    )
    .says(0, "added 1");
    is_masked("");
    is_masked("--oracle native:file");
}

#[test]
fn code_that_a_diff_shows_as_binary_is_not_safe() {
    let sandbox = project();
    sandbox.write("project/gone.c", CLEAN);
    sandbox.write("project/.gitattributes", "*.c -diff\n");
    sandbox.commit("second");
    sandbox.write("project/a.png", b"\0");
    inside(&sandbox, "rm gone.c; git add --all").says(0, "");
    let diff = |flag| {
        inside(
            &sandbox,
            &format!("git diff second {flag} | $0 check . --diff -"),
        )
    };
    diff("--binary").says(0, "skipped 1 other file: a.png");
    sandbox.write("project/a.c", OVERFLOW);
    sandbox.write("project/this and é.c", OVERFLOW);
    sandbox.git("-C project add --all");
    for flag in ["", "--binary"] {
        diff(flag).says(3, "shows it as binary): a.c:1, this and é.c:1\n");
    }
}

#[test]
fn a_base_drops_no_file_that_is_named_or_cannot_be_opened() {
    let sandbox = project();
    sandbox.write("project/.gitignore", "made/\n");
    sandbox.write("project/made/b.c", CODE);
    run(&sandbox, "check . --base first").says(0, "0 files in the region");
    for paths in ["a.c made/b.c", "made"] {
        run(&sandbox, &format!("check {paths} --base first")).says(1, "at made/b.c:2");
    }
    inside(&sandbox, r#"cp made/b.c "$(printf 'caf\351.c')""#).says(0, "");
    run(&sandbox, "check . --base first").says(3, "cannot be opened by its name");
}

/// Checks what is staged in each of the ways to name a change.
fn each_way(sandbox: &Sandbox) -> [Ran; 3] {
    sandbox.git("-C project add --all");
    sandbox.write("change.diff", sandbox.git("-C project diff HEAD"));
    ["--staged", "--base HEAD", "--diff ../change.diff"]
        .map(|way| inside(sandbox, &format!("$0 check . {way}")))
}

#[test]
fn a_new_submodule_is_code_that_was_not_read() {
    let sandbox = project();
    sandbox.git("clone project project/sub");
    run(&sandbox, "check . --base first").says(3, "submodule is not read");
    for ran in each_way(&sandbox) {
        ran.says(3, "unknown: sub:1: a new or changed submodule");
    }
    run(&sandbox, "check --staged --fail-on-unread none").says(0, "skipped 1 other file: sub");
    sandbox.commit("second");
    run(&sandbox, "check . --base second").says(0, "0 files in the region");
}

#[test]
fn a_huge_file_in_a_change_hides_no_finding() {
    let sandbox = project();
    sandbox.write("project/b.c", vec![0; 33 << 20]);
    sandbox.write("project/a.c", OVERFLOW);
    for ran in each_way(&sandbox) {
        ran.says(1, "at a.c:1").says(1, "): b.c:1");
    }
    sandbox.commit("second");
    sandbox.write("project/b.c", OVERFLOW);
    inside(&sandbox, "$0 check . --base second").says(1, "at b.c:1");
}

#[test]
fn a_file_that_becomes_a_script_is_new_as_a_whole() {
    let sandbox = project();
    let code = "\nfunction f() {\n  eval(location.hash);\n}\n";
    sandbox.write("project/tool", code);
    sandbox.commit("second");
    sandbox.write("project/tool", format!("#!/usr/bin/node\n{code}"));
    for ran in each_way(&sandbox) {
        ran.says(1, "at tool:4");
    }
}

#[test]
#[ignore = "needs pre-commit"]
fn pre_commit_runs_the_hooks() {
    let sandbox = project();
    let publish = format!("mkdir hooks; cp '{CHECKOUT}/.pre-commit-hooks.yaml' hooks");
    sandbox.shell(&publish).says(0, "");
    for step in ["init", "add --all", "commit --message hooks"] {
        sandbox.git(&format!("-C hooks {step}"));
    }
    // `system` takes the binary under test, and spares a build.
    let config = json!({"repos": [{
        "repo": sandbox.path("hooks"),
        "rev": sandbox.git("-C hooks rev-parse HEAD").trim(),
        "hooks": [
            {"id": "secoracle", "language": "system"},
            {"id": "secoracle-all", "language": "system", "stages": ["manual"]},
        ],
    }]});
    sandbox.write("project/.pre-commit-config.yaml", config.to_string());
    let commit = || inside(&sandbox, "git add --all && git commit --message change");
    inside(&sandbox, "pre-commit install").says(0, "");
    commit().says(0, "Passed");
    sandbox.write("project/with space.c", OVERFLOW);
    sandbox.write("project/b.c", CLEAN.replace("strong(1)", ""));
    commit().says(1, "at with space.c:1");
    let whole = "pre-commit run secoracle-all --all-files --hook-stage manual";
    inside(&sandbox, whole).says(1, "at with space.c:1");
    let accept = "$0 accept --staged --every --reason test && git add --all \
        && git commit --message accept secoracle-accepted.toml";
    inside(&sandbox, accept).says(0, "Passed");
    commit().says(0, "Passed");
}

#[test]
#[ignore = "needs actionlint"]
fn the_workflow_passes_actionlint() {
    let lint = format!("actionlint '{CHECKOUT}/examples/github-workflow.yml'");
    Sandbox::new().shell(&lint).says(0, "");
}

#[test]
fn the_workflows_step_writes_sarif_and_its_status() {
    let sandbox = project();
    let workflow = include_str!("../../examples/github-workflow.yml");
    let step = workflow.split("run: |\n").nth(1).unwrap();
    sandbox.write("step", step.split("\n\n").next().unwrap());
    sandbox.git("-C project update-ref refs/remotes/origin/main first");
    sandbox.write("project/a.c", OVERFLOW);
    let script = "GITHUB_BASE_REF=main RUNNER_TEMP=.. GITHUB_OUTPUT=../output bash -e ../step";
    inside(&sandbox, script).says(0, "");
    assert_eq!(sandbox.read("output"), "status=1\n");
    assert!(sandbox.json("secoracle.sarif")["runs"][0]["results"][0].is_object());
}
