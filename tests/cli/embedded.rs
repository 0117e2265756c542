//! Scripts without an ending, notebooks and pages.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const IMPORTS: &str = "import os\nfrom flask import request\n";
const SOURCE: &str = "name = request.args[\"é\"]\n";
const SINK: &str = "print(\"😀\"); os.system(\"ls \" + name)";
const XSS: &str = "document.write(location.hash)";

fn notebook(cells: &[(&str, &str)]) -> Value {
    let cell = |(kind, text): &(&str, &str)| json!({"cell_type": kind, "source": Vec::from_iter(text.split_inclusive('\n'))});
    json!({"cells": Vec::from_iter(cells.iter().map(cell)), "nbformat": 4, "metadata": {}})
}

/// The text that stands in the file at each finding's harm.
fn harms(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let report = sandbox
        .run(&format!("check {arguments} --format json"))
        .json();
    let quote = |finding: &Value| {
        let at = &finding["witness"].as_array().unwrap().last().unwrap()["location"];
        let number = |name: &str| at[name].as_u64().unwrap() as usize - 1;
        let text = sandbox.read(&format!("project/{}", at["file"].as_str().unwrap()));
        let line = text.lines().nth(number("line")).unwrap().chars();
        line.take(number("end_column"))
            .skip(number("column"))
            .collect()
    };
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(quote)
        .collect()
}

#[test]
fn a_script_is_known_by_its_first_line() {
    let sandbox = Sandbox::new();
    sandbox.write("project/LICENSE", "Free");
    sandbox.commit("first");
    let python = format!("#!/usr/bin/env -S python3.12 -u\n{IMPORTS}{SOURCE}{SINK}\n");
    sandbox.write("project/bin/serve", python);
    sandbox.write("project/bin/show", format!("#!/usr/bin/node\n{XSS}\n"));
    sandbox.write(
        "project/page.cgi",
        "#!/usr/bin/php\n<?php system($_GET['c']);\n",
    );
    sandbox
        .run("check project/bin/serve")
        .says(1, "at bin/serve:5");
    sandbox.git("-C project add --all");
    sandbox.write("change.diff", sandbox.git("-C project diff first"));
    for options in ["", "--staged", "--base first", "--diff change.diff"] {
        sandbox
            .run(&format!("check project {options}"))
            .says(1, "(3 findings, 3 files");
    }
}

#[test]
fn cells_are_one_program_with_places_in_the_json() {
    let sandbox = Sandbox::new();
    let first = format!("%matplotlib inline\n!pip install \\\n  flask\n{IMPORTS}");
    let (source, sink) = (format!("%%time\n{SOURCE}"), format!("%time {SINK}"));
    let cells = [
        ("code", &*first),
        ("markdown", SINK),
        ("code", &source),
        ("code", &sink),
    ];
    let whole = notebook(&cells);
    let ascii = whole.to_string().replace('😀', r"\ud83d\ude00");
    for text in [ascii, whole.to_string(), format!("{whole:#}")] {
        sandbox.write("project/a.ipynb", text);
        assert_eq!(harms(&sandbox, "project"), [r#"os.system(\"ls \" + name)"#]);
    }
    sandbox
        .run("check project/a.ipynb --language python")
        .says(1, "CWE-78");
    sandbox
        .run("check project --region a.ipynb:1-4")
        .says(0, "safe");

    sandbox.write("project/a.ipynb", notebook(&cells[..3]).to_string());
    sandbox
        .run("check project")
        .says(0, "a magic or a shell command is not read");
    sandbox
        .run("check project --fail-on-unread all")
        .says(3, "unknown");
}

#[test]
fn what_is_not_read_of_a_notebook_is_not_safe() {
    let sandbox = Sandbox::new();
    let mut foreign = notebook(&[("code", "x <- 1")]);
    foreign["metadata"] = json!({"kernelspec": {"language": "R"}});
    for (text, cause) in [
        (
            "{\n  \"cells\": [".to_owned(),
            "it is no notebook: EOF while parsing a list at line 2",
        ),
        (json!({"worksheets": []}).to_string(), "it has no `cells`"),
        (
            json!({"cells": [{"source": 1}]}).to_string(),
            "`source` is no text",
        ),
        (foreign.to_string(), "a cell in R is not read"),
        (
            notebook(&[("code", "%%bash\nls")]).to_string(),
            "under a magic",
        ),
        (
            notebook(&[("code", "'''"), ("code", "1"), ("code", "'''")]).to_string(),
            "does not parse",
        ),
    ] {
        sandbox.write("a.ipynb", text);
        sandbox.run("check a.ipynb").says(3, cause);
    }
}

#[test]
fn a_change_to_a_notebook_is_that_of_its_code() {
    let sandbox = Sandbox::new();
    let code = format!("{IMPORTS}{SOURCE}{SINK}");
    let mut whole = notebook(&[("markdown", &code), ("code", "%%bash\nls")]);
    let write = |whole: &Value| sandbox.write("project/a.ipynb", format!("{whole:#}"));
    write(&whole);
    sandbox.commit("first");
    whole["cells"][0]["cell_type"] = json!("code");
    write(&whole);
    sandbox.run("check project --base first").says(1, "CWE-78");
    sandbox.commit("second");
    whole["cells"][0]["outputs"] = json!([{"text": "done"}]);
    sandbox.write("project/a.ipynb", whole.to_string());
    sandbox.run("check project --base second").says(0, "safe");
}

#[test]
fn a_pages_scripts_and_handlers_are_read_in_their_places() {
    let sandbox = Sandbox::new();
    let inert = format!(
        "<!-- <script>{XSS}</script> -->\r\n<textarea><script>{XSS}</script></textarea>\r\n\
         <script type='text/template'>{XSS}</script><p>é {XSS}</p><script src=a.js></script>\r\n"
    );
    sandbox.write("project/a.html", &inert);
    sandbox.write("project/b.py", "print(1)\n");
    sandbox
        .run("check project")
        .says(0, "skipped 1 other file: a.html");
    for page in [
        format!("<p>é</p><SCRIPT data-x='>'>\r\n  let a = '<b>'; {XSS}\r\n</SCRIPT>"),
        format!("<script type=module>let a = 1</script><script type=module>let a = 2; {XSS}"),
        format!("<button title=é onclick=\"{XSS}; return false\">"),
        format!("<a href='javascript:{XSS}'>"),
        format!("<svg><a xlink:href='java\tscript:{XSS}'>"),
        format!("<script type=text/typescript>{XSS}</script>"),
        format!(
            "<script>a = [{}]</script><script>{XSS}</script>",
            "1,".repeat(3000)
        ),
        format!("<script>let a = {{{{ data|tojson }}}}; {{% if a %}} {XSS} {{% endif %}}</script>"),
    ] {
        sandbox.write("project/a.html", format!("{inert}{page}"));
        assert_eq!(harms(&sandbox, "project"), [XSS], "{page}");
    }
    let (source, sink) = (
        "<script>var a = location.hash</script>",
        "<script>eval(a)</script>",
    );
    sandbox.write("project/a.html", format!("{source}\n<hr>\n{sink}"));
    sandbox.run("check project").says(1, "at a.html:3");
    sandbox.write(
        "project/a.html",
        format!("<svg><title/></svg>{source}{sink}"),
    );
    sandbox.run("check project").says(3, "an empty `title`");
    sandbox.write(
        "project/a.html",
        format!("<iframe srcdoc='{sink}'></iframe>"),
    );
    sandbox
        .run("check project")
        .says(0, "a frame's page is not read");
    sandbox.write("project/a.html", "<hr>\n<script>if (</script>");
    sandbox
        .run("check project")
        .says(3, "a.html:2: this code does not parse");
}

#[test]
fn a_program_without_a_first_line_is_no_document() {
    let sandbox = Sandbox::new();
    sandbox.write("project/a.wsgi", format!("{IMPORTS}{SOURCE}{SINK}\n"));
    sandbox.write("project/a.php5", "<?php system($_GET['c']);\n");
    let unread = ["a.cgi", "a.fcgi", "a.fish", "a.ps1", "a.zsh"];
    for name in unread {
        sandbox.write(&format!("project/{name}"), "eval $1\n");
    }
    let ran = sandbox.run("check project");
    ran.says(1, "(2 findings, 7 files")
        .says(1, &format!("language): {}:1\n", unread.join(":1, ")));
}

#[test]
fn what_is_not_read_of_a_page_is_named() {
    let sandbox = Sandbox::new();
    let minified = format!("<script>{}</script>", "a();".repeat(2000));
    for (page, code, cause) in [
        ("<p><?php system($_GET['c']); ?>", 3, "PHP in a page"),
        (
            "<script type=py>eval(input())</script>",
            3,
            "another language",
        ),
        (&minified, 3, "minified"),
        ("<p @click='go()'>", 0, "a framework's directive"),
        ("<script src='data:,go()'></script>", 0, "a `data:` address"),
    ] {
        sandbox.write("project/a.html", page);
        sandbox.run("check project").says(code, cause);
    }
}

#[test]
fn the_statement_after_a_cells_magic_is_read() {
    let sandbox = Sandbox::new();
    let first = format!("{IMPORTS}{SOURCE}");
    let [timed, profiled] =
        ["timeit -n 3 -r1", "prun -s time"].map(|it| format!("%%{it} {SINK}\n1"));
    let cells = [&*first, &timed, &profiled, "%%timeit -n 3\r\n1"].map(|it| ("code", it));
    sandbox.write("project/a.ipynb", notebook(&cells).to_string());
    let report = sandbox.run("check project --format json").json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 2);
    assert_eq!(report["gaps"], json!([]));
}
