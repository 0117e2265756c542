//! `trace`: which commit is the first suspect, and what is said of it.

use serde_json::Value;

use crate::sandbox::Sandbox;

/// Each version is a commit named `vN`, with just these files. The last one is the fix.
fn history(versions: &[&[(&str, String)]]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("project/NEWS", "");
    sandbox.commit("start");
    for (number, files) in versions.iter().enumerate() {
        sandbox.shell("rm -rf project/src");
        for (file, text) in *files {
            sandbox.write(&format!("project/src/{file}"), text);
        }
        sandbox.commit(&format!("v{number}"));
    }
    sandbox
}

fn traced(sandbox: &Sandbox, options: &str) -> Vec<Value> {
    let ran = sandbox.run(&format!(
        "trace project HEAD --format json --suspects 9 {options}"
    ));
    ran.says(0, "suspects").json()["suspects"]
        .as_array()
        .unwrap()
        .clone()
}

/// Each suspect's name, act, and answers to the three tests.
fn suspects(sandbox: &Sandbox, options: &str) -> Vec<String> {
    let row = |it: &Value| {
        let name = sandbox.git(&format!(
            "-C project tag --points-at {}",
            it["commit"].as_str().unwrap()
        ));
        let tests = ["absent_before", "substantive", "reachable"]
            .map(|test| it[test]["answer"].as_str().unwrap());
        format!(
            "{} {} {}",
            name.trim(),
            it["act"].as_str().unwrap(),
            tests.join(" ")
        )
    };
    traced(sandbox, options).iter().map(row).collect()
}

fn handler(call: &str) -> String {
    format!(
        "import os, shlex\nfrom flask import Flask, request\n\napp = Flask(__name__)\n\n@app.route('/')\ndef probe():\n    host = request.args['host']\n    count = 3\n    {call}\n    print(count)\n    return 'done'\n"
    )
}

#[test]
fn a_line_is_followed_through_a_reformatting_a_renaming_and_a_move_to_another_file() {
    let other = String::from_iter((0..30).map(|it| format!("LIMIT_{it} = {it}\n")));
    let split = handler("os.system(\n        'ping ' +\n        host)");
    let sandbox = history(&[
        &[("a.py", other.clone() + &handler("pass"))],
        &[(
            "a.py",
            other.clone() + &handler("os.system('ping ' + host)"),
        )],
        &[("a.py", other.clone() + &split)],
        &[("b.py", other.clone() + &split)],
        &[("b.py", other.clone()), ("c.py", split.clone())],
        &[
            ("b.py", other),
            ("c.py", split.replace("host)", "shlex.quote(host))")),
        ],
    ]);
    let mut found = suspects(&sandbox, "--cwe 78");
    assert_eq!(found.remove(0), "v1 adds yes yes yes");
    found.sort();
    assert_eq!(found, ["v2 reformats no no yes", "v4 moves no no yes"]);

    let first = &traced(&sandbox, "--cwe 78")[0];
    let (commit, region) = (
        first["commit"].as_str().unwrap(),
        first["regions"][0].as_str().unwrap(),
    );
    assert_eq!(region, "src/a.py:40-40");
    sandbox
        .run(&format!(
            "context project --commit {commit} --region {region}"
        ))
        .says(0, "`probe` holds the change");
}

#[test]
fn a_commit_that_undoes_what_the_fix_restores_is_the_one() {
    let [safe, broken] = ["shlex.quote(host)", "host"]
        .map(|it| [("a.py", handler(&format!("os.system('ping ' + {it})")))]);
    assert_eq!(
        suspects(&history(&[&safe, &broken, &safe]), "--cwe 78"),
        ["v1 undoes yes yes yes"]
    );
}

#[test]
fn the_query_finds_a_commit_that_only_removed_a_check() {
    let version = |check: &str, mark: u32| {
        let code = format!(
            "struct table {{ int count; int *cells; }};\nstatic int cell(struct table *t, unsigned at) {{\n{check}  return t->cells[at];\n}}\nint lookup(struct table *t, unsigned key) {{\n  return cell(t, key) + {mark};\n}}\n"
        );
        [("a.c", code)]
    };
    let check = "  if (at >= t->count) return 0;\n";
    let all = [
        (check, 0),
        (check, 1),
        ("", 1),
        ("", 2),
        ("", 3),
        (check, 3),
    ]
    .map(|it| version(it.0, it.1));
    let sandbox = history(&all.each_ref().map(|it| &it[..]));
    assert_eq!(
        suspects(&sandbox, "--cwe 125"),
        ["v2 exposes yes yes yes", "v0 adds yes yes no"]
    );
}

#[test]
fn the_end_of_a_shallow_clone_is_no_proof_and_a_repositorys_converter_is_not_run() {
    let version = |call| [("a.py", handler(call))];
    let sandbox = history(&[
        &version("os.system('ping ' + host)"),
        &version("os.system('ping ' + shlex.quote(host))"),
    ]);
    sandbox.shell("mv project whole && git clone -q --depth 2 file://$PWD/whole project");
    sandbox.shell("echo '* diff=x' > project/.git/info/attributes; git -C project config diff.x.textconv \"touch $PWD/ran; cat\"");
    assert_eq!(
        suspects(&sandbox, "--cwe 78"),
        ["v0 imports unknown no yes"]
    );
    assert!(!sandbox.path("ran").exists());
    sandbox.run("trace project HEAD~").says(
        2,
        "cannot trace HEAD~: the repository has no commit before the fix",
    );
}

#[test]
fn without_a_query_the_lines_are_still_followed_and_no_harm_is_claimed() {
    let version = |name: &str| [("a.py", format!("def f({name}):\n    return {name}\n"))];
    let sandbox = history(&[&version("a"), &version("b")]);
    assert_eq!(suspects(&sandbox, ""), ["v0 adds yes yes unknown"]);
    sandbox
        .run("trace project HEAD")
        .says(0, "only the lines are followed")
        .says(0, "lines          src/a.py:1-2");
}

/// The suspects in a history of one file.
fn suspects_in(file: &str, versions: &[String], options: &str) -> Vec<String> {
    let files = Vec::from_iter(versions.iter().map(|it| [(file, it.clone())]));
    suspects(
        &history(&Vec::from_iter(files.iter().map(|it| &it[..]))),
        options,
    )
}

fn c_function(body: &str) -> String {
    format!("#define MAX 16 \u{a0}\nvoid f(int n, int m) {{\n{body}\n  done();\n}}\n")
}

#[test]
fn a_change_of_grouping_alone_is_followed() {
    let braced = "if (n) {\n  a(1);\n  b(2);\n}";
    for [good, bad, fix] in [
        [braced, "if (n)\n  a(1);\n  b(2);", braced],
        [braced, "if (n) {\n  a(1);\n}\n  b(2);", braced],
        ["if (n)\n  a(1);", "if (n);\n  a(1);", "if (n)\n  a(1);"],
        [
            "a(n && (m || k));",
            "a((n && m) || k);",
            "a(n && (m || k));",
        ],
        [
            "a(n && (m || k));",
            "a(n && m || k);",
            "a(n > 0 && (m || k));",
        ],
    ] {
        let found = suspects_in("a.c", &[good, bad, fix].map(c_function), "--cwe 787");
        assert_eq!(found[0], "v1 undoes yes yes unknown", "{bad}");
    }
}

#[test]
fn a_change_of_indentation_alone_is_followed() {
    let [good, bad, quoted] = [("    ", "host"), ("", "host"), ("", "shlex.quote(host)")]
        .map(|(indent, it)| {
            handler(&format!(
                "if host.isalnum():\n        log(host)\n    {indent}os.system('ping ' + {it})\n    {indent}é"
            ))
        });
    let found = suspects_in("a.py", &[&good, &bad, &good].map(String::clone), "--cwe 78");
    assert!(found[0].starts_with("v1 undoes"), "{found:?}");
    let found = suspects_in("a.py", &[good, bad, quoted], "--cwe 78");
    assert_eq!(found[0], "v1 regroups unknown yes yes");
}

#[test]
fn a_formatters_work_is_passed_through() {
    let python = [
        "def f(a):\n    x = a + g([a, 1])\n    return x\n",
        "def f(a):\n\tx = a + g([a, 1])\n\treturn x\n",
        "def f(a):\n\tx = (\n\t\ta + g([\n\t\t\ta, 1,\n\t\t])\n\t)\n\treturn x\n",
        "def f(a):\n\tx = (\n\t\ta + g([\n\t\t\ta, 2,\n\t\t])\n\t)\n\treturn x\n",
    ];
    let c = [
        "if (n) {\n  a(1);\n} else if (m) {\n  b(2);\n}",
        "if (n) {\n  a(1);\n} else if (m)\n{\n  b(2);\n}",
        "if (n)\n{\n  a(1);\n}\nelse if (m)\n{\n  b(2);\n}",
        "if (n)\n{\n  a(1);\n}\nelse if (!m)\n{\n  b(2);\n}",
    ];
    for (file, versions) in [
        ("a.py", python.map(String::from)),
        ("a.c", c.map(c_function)),
    ] {
        let mut found = suspects_in(file, &versions, "--cwe 78");
        found[1..].sort();
        let passed = ["v1", "v2"].map(|it| format!("{it} reformats no no unknown"));
        assert_eq!(found[0], "v0 adds yes yes unknown");
        assert_eq!(found[1..], passed, "{file}");
    }
}

#[test]
fn a_harm_that_is_older_than_its_rewritten_line_is_found_where_its_code_starts() {
    let versions = [
        "os.system('ping ' + host)",
        "cmd = 'ping -c1 %s' % host\n    os.system(cmd)",
        "cmd = 'ping -c1 %s' % shlex.quote(host)\n    os.system(cmd)",
    ]
    .map(handler);
    let found = suspects_in("a.py", &versions, "--cwe 78");
    assert_eq!(found, ["v0 adds yes yes yes", "v1 adds no yes yes"]);
    let grown = [&["import os, shlex\n".to_owned()], &versions[..]].concat();
    assert_eq!(
        suspects_in("a.py", &grown, "--cwe 78")[0],
        "v1 adds yes yes yes"
    );
}

#[test]
fn a_copy_and_a_fix_that_renames_are_followed_also_in_a_folder_and_under_a_quoted_name() {
    let [broken, safe] =
        ["host", "shlex.quote(host)"].map(|it| handler(&format!("os.system('ping ' + {it})")));
    let sandbox = history(&[
        &[("a\"b.py", broken.clone())],
        &[("a\"b.py", broken.clone()), ("b.py", broken.clone())],
        &[("a\"b.py", broken), ("c.py", safe)],
    ]);
    assert_eq!(
        suspects(&sandbox, "--cwe 78"),
        ["v0 adds yes yes yes", "v1 moves no no yes"]
    );
    sandbox
        .run("trace project/src HEAD --cwe 78")
        .says(0, "lines          a\"b.py:10-10")
        .says(0, "reachable      yes")
        .says(0, "copies the line from a\"b.py");
    sandbox.shell("mkdir project/lib && mv project/src/*.py project/lib");
    sandbox.commit("moved");
    sandbox
        .run("trace project HEAD")
        .says(2, "it renames files, but changes no code");
    sandbox.shell("echo 'x = 1' > project/lib/c.py");
    sandbox.commit("emptied");
    sandbox
        .run("trace project/lib HEAD --cwe 78")
        .says(2, "outside this folder");
}

#[test]
fn a_parent_in_which_the_rules_only_find_nothing_is_not_cleared() {
    // The first version hands the same command to a library without a model.
    let versions = [
        "vendor.go('ping ' + host)",
        "os.system('ping ' + host)",
        "os.system('ping ' + shlex.quote(host))",
    ]
    .map(|it| [("a.py", handler(it))]);
    assert_eq!(
        suspects(&history(&versions.each_ref().map(|it| &it[..])), "--cwe 78"),
        ["v1 exposes unknown yes yes", "v0 adds yes yes unknown"]
    );
}
