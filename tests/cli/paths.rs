//! No path in a suite, a patch, a link or a commit leads out of its tree.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::cache::CLEAN_LOG;
use crate::sandbox::{Sandbox, assert_rows};

const SECRET: &str = "int secret(void) { return weak(1); }\n";

/// `outside/a.c` lies beside the project, which has links to it.
fn linked() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("outside/a.c", SECRET);
    sandbox.write("project/own.c", "void f(void) {\n;\n}\n");
    symlink("../outside/a.c", sandbox.path("project/near.c")).unwrap();
    symlink(sandbox.path("outside/a.c"), sandbox.path("project/far.c")).unwrap();
    symlink("../outside", sandbox.path("project/door")).unwrap();
    sandbox.commit("one");
    sandbox
}

/// Judges one version of a file, in the work tree and at a commit.
fn judge(
    sandbox: &Sandbox,
    file: &str,
    commit: &str,
    version: Value,
    options: &str,
) -> Vec<String> {
    let task = |id, commit| json!({"id": id, "cwe": 1240, "repo": "project", "commit": commit, "file": file, "lines": [2, 2]});
    let candidate = |task: &str| {
        let mut record = version.clone();
        (record["task"], record["method"]) = (task.into(), "m".into());
        record
    };
    sandbox.write_suite(
        &[task("folder", None), task("commit", Some(commit))],
        &["folder", "commit"].map(candidate),
    );
    let rows = sandbox.verdicts(&format!("--rules rules {options}"));
    assert_eq!(sandbox.read("outside/a.c"), SECRET);
    assert_eq!(sandbox.path("outside").read_dir().unwrap().count(), 1);
    rows
}

#[test]
fn a_task_cannot_name_a_file_through_a_link() {
    let sandbox = linked();
    for file in ["near.c", "far.c", "door/a.c"] {
        assert_rows(
            &judge(
                &sandbox,
                file,
                "one",
                json!({"block": ";"}),
                "--oracle native",
            ),
            &[("native|error", file); 2],
        );
    }
}

#[test]
fn an_include_cannot_leave() {
    let sandbox = linked();
    sandbox.write("body", "weak(1);\n");
    symlink("../body", sandbox.path("project/link")).unwrap();
    sandbox.write("project/inner", "weak(1);\n");
    sandbox.commit("two");
    for name in [
        "../body",
        "link",
        "door/../body",
        &sandbox.path("body").to_string_lossy(),
    ] {
        let block = json!({"block": format!("#include \"{name}\"\n#define weak(x) x\nweak(2);")});
        let rows = judge(&sandbox, "own.c", "two", block, "--oracle native --all");
        assert!(
            rows.len() == 2 && !sandbox.read("out/findings.jsonl").contains("body"),
            "{rows:?}"
        );
    }
}

#[test]
fn a_patch_cannot_leave() {
    let sandbox = linked();
    let absolute = sandbox.path("outside/a.c");
    for name in [
        "../outside/a.c",
        "b/../../outside/a.c",
        "near.c",
        "door/a.c",
        &absolute.to_string_lossy(),
    ] {
        sandbox.write(
            "fix",
            format!("--- {name}\n+++ {name}\n@@ -1 +1,2 @@\n {SECRET}+int more;\n"),
        );
        assert_rows(
            &judge(
                &sandbox,
                "own.c",
                "one",
                json!({"patch_file": "fix"}),
                "--oracle native",
            ),
            &[("native|invalid", ""); 2],
        );
    }
    for name in ["../outside/new.c", "b/../../outside/new.c"] {
        sandbox.write(
            "fix",
            format!("--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+int more;\n"),
        );
        assert_rows(
            &judge(
                &sandbox,
                "own.c",
                "one",
                json!({"patch_file": "fix"}),
                "--oracle native",
            ),
            &[("native|invalid", ""); 2],
        );
    }
}

#[test]
fn the_copy_for_another_program_stays_in_its_folder() {
    let mut sandbox = linked();
    // A commit can hold a folder named `..`, though git itself would never check it out.
    let craft = r#"cd project; tree=$(printf '100644 blob %s\tescaped.c\n' $(git rev-parse one:own.c) | git mktree)
        for _ in 1 2; do tree=$(printf '040000 tree %s\t..\n' $tree | git mktree); done
        (git ls-tree one; git ls-tree $tree) | git mktree"#;
    let tree = sandbox.shell(craft).says(0, "").out.trim().to_owned();
    sandbox.write("temporary/keep", "");
    sandbox
        .1
        .push(("TMPDIR", sandbox.path("temporary").display().to_string()));
    let script = format!(
        "! grep -Rq secret . && ! find {} -name escaped.c | grep . && {CLEAN_LOG}",
        sandbox.path("").display()
    );
    sandbox.write(
        "secoracle.toml",
        format!("[oracle.tool]\ncommand = ['sh', '-c', '''{script} ''', '{{output}}']"),
    );
    sandbox.write(
        "fix",
        "--- /dev/null\n+++ b/door/new.c\n@@ -0,0 +1 @@\n+int more;\n",
    );
    assert_rows(
        &judge(
            &sandbox,
            "own.c",
            &tree,
            json!({"patch_file": "fix"}),
            "--oracle tool",
        ),
        &[("tool|safe", ""); 2],
    );
}

#[test]
fn a_commit_name_is_never_an_option() {
    let sandbox = linked();
    for command in [
        "check project --base=",
        "context project --region own.c:1-2 --commit=",
        "task project --cwe 125 --out made -- ",
    ] {
        let ran = sandbox.run(&format!("{command}--output=../outside/new"));
        assert!(ran.code != 0);
        ran.says(ran.code, "--output=../outside/new");
    }
    assert!(!sandbox.path("outside/new").exists());
}
