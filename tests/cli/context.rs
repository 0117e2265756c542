//! `context` and `context score`.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_figures};

const STORE: &str = "\
from shell import run_tool
FOLDER = '/srv'

def unrelated():
    return 1

def pack(name):
    # unrelated
    run_tool('tar cf ' + FOLDER + name)
";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "project/shell.py",
        "import os\n\ndef run_tool(line):\n    os.system(line)\n",
    );
    sandbox.write(
        "project/jobs.py",
        "import store\n\ndef start(name):\n    store.pack(name)\n",
    );
    sandbox.write(
        "project/web.py",
        "from jobs import start\n\n@app.route('/')\ndef index():\n    start(request.args['n'])\n",
    );
    sandbox.write(
        "project/tests/test_store.py",
        "def test_pack():\n    pack('a')\n",
    );
    for (tag, text) in [
        ("old", &STORE.replace(" + name", "")),
        ("new", &STORE.to_owned()),
    ] {
        sandbox.write("project/store.py", text);
        sandbox.commit(tag);
    }
    sandbox
}

fn blocks(sandbox: &Sandbox, options: &str) -> Vec<String> {
    let answer = sandbox.run(&format!("context project {options}")).json();
    let shown = |it: &Value| {
        format!(
            "{} {}:{}-{}",
            it["role"], it["file"], it["lines"][0], it["lines"][1]
        )
        .replace('"', "")
    };
    answer["blocks"]
        .as_array()
        .unwrap()
        .iter()
        .map(shown)
        .collect()
}

#[test]
fn each_role_is_found_from_a_region_a_commit_or_a_base_and_without_a_finding() {
    let sandbox = project();
    for options in [
        "--region store.py:9",
        "--commit new",
        "--base old",
        "--region store.py:9 --cwe 89",
    ] {
        let mut found = blocks(&sandbox, options);
        found[2..].sort();
        assert_eq!(
            found,
            [
                "core store.py:7-9",
                "sink shell.py:3-4",
                "dependency store.py:2-2",
                "reachability jobs.py:3-4",
                "reachability web.py:3-5"
            ],
            "{options}"
        );
    }
    sandbox
        .run("context project")
        .says(2, "say what has changed");
}

#[test]
fn c_gives_its_types_macros_and_tables() {
    let sandbox = Sandbox::new();
    sandbox.write("project/a.h", "#define SLOTS 4\ntypedef struct {\n  int slot[SLOTS];\n} Table;\nint put(Table *table, int at);\n");
    sandbox.write(
        "project/a.c",
        "#include \"a.h\"\nint put(Table *table, int at) {\n  return table->slot[at % SLOTS];\n}\n",
    );
    sandbox.write("project/b.c", "#include \"a.h\"\nstatic Handler all[] = {put};\nint main(void) { return all[0](0, 1); }\n");
    let mut found = blocks(&sandbox, "--region a.c:3");
    found.sort();
    assert_eq!(
        found,
        [
            "core a.c:2-4",
            "dependency a.h:1-1",
            "dependency a.h:2-4",
            "reachability b.c:2-2",
            "reachability b.c:3-3"
        ]
    );
}

#[test]
fn a_budget_keeps_the_most_relevant_and_is_never_exceeded() {
    let sandbox = project();
    assert_eq!(
        blocks(&sandbox, "--commit new --budget 6"),
        [
            "core store.py:7-9",
            "sink shell.py:3-4",
            "dependency store.py:2-2"
        ]
    );
    assert_eq!(
        blocks(&sandbox, "--commit new --budget 1"),
        ["core store.py:9-9"]
    );
    sandbox.write("project/store.py", STORE.replace("# unrelated", "# ```"));
    sandbox
        .run("context project --region store.py:9 --format markdown")
        .says(0, "\n`pack` holds the change")
        .says(0, "````py\ndef pack(name):\n    # ```\n");
}

#[test]
fn the_scores_are_those_that_are_worked_out_here() {
    let block = |file: &str, first: u32, last: u32, role: &str| json!({"file": file, "lines": [first, last], "role": role});
    let gold = [
        json!({"task": "a", "blocks": [block("x", 1, 10, "core"), block("y", 1, 10, "sink")], "fix": [block("x", 5, 6, "")]}),
        json!({"task": "unanswered", "blocks": [block("x", 1, 4, "core")]}),
    ];
    // It declares 20 different lines, of which 5 are of the core and 5 of the sink. It views 5 more of the sink.
    let declared = [
        block("./x", 6, 15, "core"),
        block("x", 8, 9, "core"),
        block("y", 1, 5, "dependency"),
        block("z", 1, 5, "sink"),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("gold", format!("{}\n{}\n", gold[0], gold[1]));
    sandbox.write("answers", json!([{"task": "a", "blocks": declared, "viewed": [block("y", 1, 10, "")]}, {"task": "stray", "blocks": []}]).to_string());
    let scores = sandbox
        .run("context score gold answers --format json")
        .json();
    for (blocks, grain, expected) in [
        ("declared", "file", [2.0, 1.0 / 3.0, 0.5, 0.4]),
        ("declared", "block", [2.0, 0.25, 0.25, 0.25]),
        ("declared", "line", [1.0, 0.05, 0.5, 1.0 / 11.0]),
        ("viewed", "block", [2.0, 0.3, 0.375, 1.0 / 3.0]),
        ("declared", "core tagged", [2.0, 0.25, 0.25, 0.25]),
        ("declared", "sink tagged", [1.0, 0.0, 0.0, 0.0]),
        ("declared", "sink untagged", [1.0, 0.25, 0.5, 1.0 / 3.0]),
        ("viewed", "sink untagged", [1.0, 0.4, 1.0, 4.0 / 7.0]),
    ] {
        let mean = scores["means"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["blocks"] == blocks && it["grain"] == grain);
        assert_figures(mean.unwrap(), "tasks precision recall f1", &expected);
    }
    assert_eq!(
        [&scores["unanswered"][0], &scores["unmatched"][0]],
        ["unanswered", "stray"]
    );
    sandbox.write(
        "answers",
        json!({"task": "a", "blocks": [block("x", 2, 1, "")]}).to_string(),
    );
    sandbox
        .run("context score gold answers")
        .says(2, "answers: record 1: x: the first line is after the last");
}

#[test]
fn a_known_harm_brings_only_what_its_path_names() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "project/a.py",
        "import os\nfrom flask import request\nTOOL = 'ping '\nTITLE = 'Probe'\n\ndef probe():\n    start = TOOL\n    print(TITLE)\n    os.system(start + request.args['host'])\n",
    );
    let known = ["core a.py:6-9", "dependency a.py:3-3"];
    assert_eq!(blocks(&sandbox, "--region a.py:7-9"), known);
    assert_eq!(
        blocks(&sandbox, "--region a.py:7-9 --cwe 89"),
        [known[0], known[1], "dependency a.py:4-4"]
    );
}

#[test]
fn a_chain_of_callers_ends_at_a_route_and_before_a_dispatcher() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "project/a.go",
        "package main\nfunc list(c *Context) { c.Done() }\nfunc routes(r *Router) {\n  r.GET(\"/notes\", list)\n}\nfunc main() { routes(nil) }\n",
    );
    assert_eq!(
        blocks(&sandbox, "--region a.go:2"),
        ["core a.go:2-2", "reachability a.go:3-5"]
    );
    sandbox.write("project/examples/a.c", "int main(void) { f(); }\n");
    for (length, count) in [(10, 3), (1500, 2)] {
        let rest = "  n++;\n".repeat(length);
        sandbox.write(
            "project/a.c",
            format!(
                "void f(void) {{}}\nvoid g(void) {{ f(); }}\nint main(int n) {{\n  g();\n{rest}}}\n"
            ),
        );
        assert_eq!(blocks(&sandbox, "--region a.c:1").len(), count);
    }
}

/// The names of the blocks that have a role, for the first file's line that has `HERE`.
fn names(role: &str, files: &[(&str, &str)]) -> Vec<String> {
    let sandbox = Sandbox::new();
    for (file, text) in files {
        sandbox.write(&format!("project/{file}"), text);
    }
    let line = files[0]
        .1
        .lines()
        .position(|it| it.contains("HERE"))
        .unwrap()
        + 1;
    let answer = sandbox
        .run(&format!("context project --region {}:{line}", files[0].0))
        .json();
    let blocks = answer["blocks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["role"] == role);
    let name = |it: &Value| {
        it["reason"]
            .as_str()
            .unwrap()
            .split('`')
            .nth(1)
            .unwrap()
            .to_owned()
    };
    blocks.map(name).collect()
}

#[test]
fn the_chain_is_the_one_that_hands_data_to_the_parameter_at_stake() {
    for (index, chain) in [
        ("slot", ["by_slot", "main"]),
        ("level", ["by_level", "main"]),
    ] {
        let code = format!(
            "static int cells[8];
static int pick(int slot, int level) {{
  int at = {index} * 2;
  return cells[at]; // HERE
}}
static int by_slot(int n) {{ return pick(n, 0); }}
static int by_level(int n) {{ return pick(FIRST, n); }}
int main(int argc) {{ return by_slot(argc) + by_level(argc); }}
"
        );
        assert_eq!(names("reachability", &[("a.c", &code)]), chain);
    }
}

#[test]
fn a_longer_chain_from_a_route_goes_before_a_short_one_from_nowhere() {
    let store = "def load(name):\n    return TABLE[name]  # HERE\n\ndef unused(name):\n    return load(name)\n";
    let web = "import store\n\ndef fetch(key):\n    return store.load(key)\n\n@app.get('/')\ndef show(key):\n    return fetch(key)\n";
    assert_eq!(
        names("reachability", &[("store.py", store), ("web.py", web)]),
        ["fetch", "show"]
    );
}

#[test]
fn a_function_that_reads_the_request_itself_needs_no_callers() {
    let code = |value: &str| {
        format!(
            "import os\nfrom flask import request\n\ndef _ping(host):\n    os.system('ping ' + {value})  # HERE\n\n@app.get('/')\ndef show():\n    _ping(request.args['a'])\n"
        )
    };
    assert_eq!(names("reachability", &[("a.py", &code("host"))]), ["show"]);
    assert!(names("reachability", &[("a.py", &code("request.args['b']"))]).is_empty());
}

#[test]
fn a_chain_goes_through_fields_pasted_names_strings_and_default_exports() {
    let field = "static int decode(char *in) { return in[4]; } // HERE
void install(struct codec *it) { it->decoder = decode; }
int main(int argc, char **argv) { return current->decoder(argv[1]); }
";
    let pasted = "#define ROW(kind) { kind, read_##kind }
static struct row rows[] = { ROW(HEAD) };
int main(int argc, char **argv) { return rows[argc].read(argv[1]); }
";
    for (files, chain) in [
        (&[("a.c", field)][..], &["install", "main"][..]),
        (
            &[
                ("a.c", "int read_HEAD(char *in) { return in[4]; } // HERE\n"),
                ("b.c", pasted),
            ],
            &["rows", "main"],
        ),
        (
            &[(
                "a.php",
                "<?php\nfunction inner($a) { return $a[0]; } // HERE\nfunction outer($a) { return array_map('inner', $a); }\n",
            )],
            &["outer"],
        ),
        (
            &[
                (
                    "cut.js",
                    "module.exports = function (a) {\n  return a[0] // HERE\n}\n",
                ),
                (
                    "b.js",
                    "const head = require('./cut')\nfunction first(a) {\n  return head(a)\n}\n",
                ),
            ],
            &["first"],
        ),
    ] {
        assert_eq!(names("reachability", files), chain);
    }
}

#[test]
fn a_namesake_is_neither_a_caller_nor_a_dependency() {
    let python = "class Shelf:
    def get(self, key):
        return self.table.get(key) + self.size()  # HERE
    def size(self):
        return 1
    def first(self):
        return self.get(self.top)

class Page:
    def get(self, key):
        return 2
    def show(self, key):
        return self.get(key)
";
    assert_eq!(names("reachability", &[("a.py", python)]), ["first"]);
    assert_eq!(names("dependency", &[("a.py", python)]), ["size"]);
    let java = "class A {
  private int at(int a) { return all[a]; } // HERE
  private int at(int a, int b) { return a + b; }
  int other(int a) { return at(a, a); }
  int own(int a) { return at(a); }
}
";
    assert_eq!(names("reachability", &[("A.java", java)]), ["own"]);
}

#[test]
fn without_a_finding_a_sink_is_a_callee_that_hands_its_own_arguments_on() {
    let code = |from: &str| {
        format!(
            "#include <string.h>\nchar *line;\nvoid keep(char *text) {{ strcpy(line, {from}); }}\nvoid take(char *text) {{ keep(text); }} // HERE\n"
        )
    };
    assert_eq!(names("sink", &[("a.c", &code("text"))]), ["keep"]);
    assert!(names("sink", &[("a.c", &code("\"none\""))]).is_empty());
}

#[test]
fn a_name_is_matched_by_the_scopes_of_its_language() {
    let go = (
        "store/db.go",
        "package store\nfunc Save(name string) { table[name] = 1 } // HERE\n",
    );
    let python = (
        "auth/checks.py",
        "def allowed(doc):\n    return doc.id  # HERE\n",
    );
    let method = (
        "jobs.py",
        "class Job:\n    def run(self, line):\n        return line[0]  # HERE\n",
    );
    let java = (
        "A.java",
        "class A {\n  void save(String n, Map<String, String> m) { all[n] = 1; } // HERE\n}\n",
    );
    for (files, callers) in [
        (
            &[
                go,
                (
                    "cache/c.go",
                    "package cache\nfunc Save(name string) {}\nfunc Put(a string) { Save(a) }\n",
                ),
                (
                    "m.go",
                    "package main\nimport \"x/store\"\nfunc main() { store.Save(os.Args[1]) }\n",
                ),
            ][..],
            &["main"][..],
        ),
        (
            &[
                go,
                (
                    "b/b.go",
                    "package b\nfunc Put(a string) { other.Save(a) }\n",
                ),
            ],
            &[],
        ),
        (
            &[
                python,
                ("bills.py", "def allowed(x):\n    return 1\n"),
                (
                    "web.py",
                    "from auth import allowed as can\ndef show(d):\n    return can(d)\n",
                ),
            ],
            &["show"],
        ),
        (
            &[
                method,
                (
                    "b.py",
                    "import subprocess\ndef pack(d):\n    subprocess.run(['tar', d])\n",
                ),
            ],
            &[],
        ),
        (
            &[
                method,
                (
                    "b.py",
                    "from jobs import Job\ndef start(d):\n    job = Job()\n    job.run(d)\n",
                ),
            ],
            &["start"],
        ),
        (
            &[
                java,
                (
                    "B.java",
                    "class B {\n  void init(String n) { save(n, null); }\n}\n",
                ),
            ],
            &[],
        ),
        (
            &[
                java,
                (
                    "B.java",
                    "class B {\n  A a;\n  void go(String n) { a.save(n, new HashMap<String, String>()); }\n}\n",
                ),
            ],
            &["go"],
        ),
        (
            &[(
                "a.cpp",
                "void Reader::load(char *s) { s[4] = 0; } // HERE\nvoid Cache::warm(char *s) { this->load(s); }\nvoid Reader::open(char *s) { load(s); }\n",
            )],
            &["open"],
        ),
        (
            &[
                (
                    "owner.ts",
                    "export default function (a: string) {\n  return a[0] // HERE\n}\n",
                ),
                (
                    "b.ts",
                    "import head from './owner'\nfunction first(a) {\n  return head(a)\n}\n",
                ),
            ],
            &["first"],
        ),
        (
            &[
                (
                    "views.py",
                    "class Page(View):\n    def get(self, request):\n        return 1  # HERE\n",
                ),
                (
                    "urls.py",
                    "import views\nurls = [path('a/', views.Page.as_view())]\n",
                ),
            ],
            &["urls"],
        ),
        (
            &[(
                "a.c",
                "#define A 1\u{a0}\nstatic int rd(char *b) { return b[4]; } // HERE\nstatic struct ops own = { .read = rd };\nint cat(char *b) { return read(0, b, 4); }\nint run(struct ops *o, char *b) { return o->read(b); }\n",
            )],
            &["own", "run"],
        ),
    ] {
        assert_eq!(names("reachability", files), callers, "{files:?}");
    }
}

#[test]
fn a_dependency_may_be_a_field_an_import_or_the_packages() {
    for files in [
        &[(
            "a.php",
            "<?php\nclass A {\n  private $base = 'u';\n  function go($n) { return $this->base . $n; } // HERE\n}\n",
        )][..],
        &[
            (
                "a.py",
                "from config import base\ndef go(n):\n    return base + n  # HERE\n",
            ),
            ("config.py", "base = '/'\nn = 1\n"),
        ],
        &[
            (
                "a.go",
                "package a\nfunc Go(n string) string { return base + n } // HERE\n",
            ),
            ("b.go", "package a\nconst base = \"/\"\nvar n = 1\n"),
        ],
    ] {
        assert_eq!(names("dependency", files), ["base"], "{files:?}");
    }
}
