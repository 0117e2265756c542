//! The taint analysis: threat models, fragments, and what it does not read.

use serde_json::json;

use crate::sandbox::Sandbox;

const FROM_ENVIRONMENT: &str = "import os\nos.system('ls ' + os.environ['FOLDER'])\n";
const REFLECTED: &str = "<?php\necho $_GET['name'];\n";

#[test]
fn the_flag_chooses_what_is_untrusted() {
    let sandbox = Sandbox::new();
    sandbox.write("a.py", FROM_ENVIRONMENT);
    sandbox.write("b.php", REFLECTED);
    sandbox.run("check a.py").says(0, "safe");
    sandbox
        .run("check a.py --threat remote,local")
        .says(1, "command-injection");
    sandbox.run("check b.php").says(1, "cross-site-scripting");
    sandbox.run("check b.php --threat local").says(0, "safe");
    sandbox.run("check b.php --threat aliens").says(2, "remote");
}

#[test]
fn a_tasks_threats_come_before_the_flag() {
    let sandbox = Sandbox::new();
    let candidate = |task| json!({"task": task, "method": "m", "block": FROM_ENVIRONMENT});
    sandbox.write_suite(
        &[
            json!({"id": "own", "cwe": 78, "file": "a.py", "threats": ["local"]}),
            json!({"id": "plain", "cwe": 78, "file": "a.py"}),
        ],
        &[candidate("own"), candidate("plain")],
    );
    sandbox
        .run("run . --oracle native --threat remote --out out")
        .says(0, "");
    let table = sandbox.read("out/verdicts.csv");
    assert!(table.contains("own,m,1,native,vulnerable"), "{table}");
    assert!(table.contains("plain,m,1,native,safe"), "{table}");
}

#[test]
fn a_bare_method_has_untrusted_parameters() {
    let check = |call: &str| {
        let method = format!("    def find(self, name):\n        self.cursor.execute({call})\n");
        Sandbox::new().pipe(&method, "check - --language python --cwe 89")
    };
    check(r#""SELECT a FROM b WHERE c = '%s'" % name"#).says(1, "sql-injection");
    check(r#""SELECT a FROM b WHERE c = %s", (name,)"#).says(0, "safe");
}

#[test]
fn vendored_minified_and_binary_files_are_skipped_and_named() {
    let sandbox = Sandbox::new();
    sandbox.write("site/index.php", "<?php\necho 'hello';\n");
    sandbox.write("site/vendor/old.php", REFLECTED);
    sandbox.write("site/bundle.js", "eval(location.hash);".repeat(1000));
    sandbox.write("site/blob.py", b"\0\x01\x02\0\0\0\xff");
    let ran = sandbox.run("check site --verbose");
    for file in ["vendor/old.php", "bundle.js", "blob.py"] {
        ran.says(0, &format!("skipped {file}"));
    }
    sandbox
        .run("check site/vendor")
        .says(1, "cross-site-scripting");
    sandbox
        .run("check site --region bundle.js:1-1")
        .says(3, "minified");
}

#[test]
fn an_unsupported_language_is_unknown() {
    let sandbox = Sandbox::new();
    sandbox.write("a.rb", "system(params[:name])\n");
    sandbox
        .run("check a.rb --cwe 78")
        .says(3, "no supported language");
}

#[test]
fn the_page_of_coverage_is_current() {
    let page = Sandbox::new().run("rules coverage").out;
    assert!(
        page == include_str!("../../docs/coverage.md"),
        "write it anew: secoracle rules coverage > docs/coverage.md"
    );
}
