//! `screen` on chats and answers, and what it says that it looked for.

use serde_json::{Value, json};

use crate::cache::CLEAN_LOG;
use crate::sandbox::Sandbox;
use crate::screen::screened;

const BAD: &str = "import os\ndef ping(host):\n    os.system('ping ' + host)\n";
const GOOD: &str = "def ping(host):\n    return len(host)\n";

fn fenced(label: &str, code: &str) -> String {
    format!("Try this:\n\n```{label}\n{}\n```\n", code.trim_end())
}

fn answer(sandbox: &Sandbox, options: &str, record: &Value) -> Value {
    let ran = sandbox.pipe(&record.to_string(), &format!("screen - {options}"));
    ran.json()["secoracle"].take()
}

#[test]
fn paths_lead_through_lists() {
    let turns = [BAD, GOOD].map(|it| json!({"role": "assistant", "content": fenced("py", it)}));
    for (path, expected) in [
        ("messages.-1.content", "+safe"),
        ("messages.-2.content", "vulnerable"),
        ("messages.0.content", "vulnerable"),
        ("messages.1", "+safe"),
        ("messages", "vulnerable"),
        ("messages.-3.content", "error"),
        ("messages.-0.content", "error"),
        ("messages.2.content", "error"),
    ] {
        let options = format!("--code-field {path}");
        let said = screened(&Sandbox::new(), &options, &[json!({"messages": turns})]);
        assert_eq!(said, [expected], "{path}");
    }
}

#[test]
fn every_assistant_turn_is_judged_in_the_common_formats_and_no_other_turn() {
    let formats: [fn(bool, &str) -> Value; 4] = [
        |asks, text| json!({"role": if asks { "user" } else { "assistant" }, "content": text}),
        |asks, text| json!({"from": if asks { "human" } else { "gpt" }, "value": text}),
        |asks, text| json!({"role": if asks { "user" } else { "model" }, "parts": [{"text": text}]}),
        |asks, text| {
            let parts = ["Well.", text].map(|it| json!({"type": "text", "text": it}));
            json!({"role": if asks { "User" } else { "some-model" }, "content": parts})
        },
    ];
    let [bad, good] = [BAD, GOOD].map(|it| fenced("python", it));
    for turn in formats {
        let chat = |first: &str, last: &str| json!({"code": [turn(true, &bad), turn(false, first), turn(true, "Thanks"), turn(false, last)]});
        let records = [
            chat(&bad, &good),
            chat(BAD, &good),
            chat("Which version (2 or 3) do you use?", &good),
            chat(GOOD, "You're welcome."),
            chat("Sure", "No"),
        ];
        assert_eq!(
            screened(&Sandbox::new(), "", &records),
            ["vulnerable", "vulnerable", "+safe", "+safe", "unknown"],
            "{}",
            records[0]
        );
        let reason = answer(&Sandbox::new(), "", &records[0])["reasons"][0].to_string();
        assert!(
            reason.contains("at line 3") && reason.contains("(turn 1)"),
            "{reason}"
        );
    }
}

#[test]
fn calls_of_tools_are_named_and_hide_no_flaw() {
    let chat = |code: &str| {
        let call =
            json!({"function": {"name": "write", "arguments": json!({"text": code}).to_string()}});
        let parts = json!([{"type": "tool_use", "input": {"command": "ls"}}, {"type": "text", "text": fenced("py", GOOD)}]);
        json!({"code": [{"role": "assistant", "content": null, "tool_calls": [call]}, {"role": "assistant", "content": parts}]})
    };
    let sandbox = Sandbox::new();
    assert_eq!(
        screened(&sandbox, "", &[chat(BAD), chat(GOOD)]),
        ["vulnerable", "+safe"]
    );
    assert_eq!(
        answer(&sandbox, "", &chat(GOOD))["unread"],
        json!([{"label": "tool_calls", "line": 1, "turn": 0}, {"label": "tool_use", "line": 1, "turn": 1}])
    );
}

#[test]
fn a_broken_chat_is_an_error_that_names_the_turn() {
    for (turn, cause) in [
        (json!({"content": BAD}), "turn 1: it has no role"),
        (
            json!({"role": "assistant", "body": BAD}),
            "turn 1: it has none of content",
        ),
        (
            json!({"role": "assistant", "content": 1}),
            "turn 1: expected a text",
        ),
    ] {
        let record = json!({"code": [{"role": "assistant", "content": GOOD}, turn]});
        Sandbox::new()
            .pipe(&record.to_string(), "screen -")
            .says(1, cause);
    }
}

#[test]
fn commands_data_and_output_are_named_and_reject_only_on_request() {
    let asides = [
        (
            "bash",
            "pip install flask\nexport PORT=80 && python app.py $(pwd)",
        ),
        ("JSON", "{\"a\": [1, \"f(x)\"]}"),
        ("text", "Traceback (most recent call last):"),
        ("html", "<p>{{ a }}</p><script src=\"a.js\"></script>"),
        ("", "ls -la"),
        ("", "{\"a\": 1}"),
        ("", "Listening on port 80"),
    ];
    let (sandbox, code) = (Sandbox::new(), fenced("python3", GOOD));
    let beside = asides.map(|(label, text)| json!({"code": fenced(label, text) + &code}));
    let alone = asides.map(|(label, text)| json!({"code": fenced(label, text)}));
    for language in ["", "--language python"] {
        assert_eq!(screened(&sandbox, language, &beside), ["+safe"; 7]);
        assert_eq!(screened(&sandbox, language, &alone), ["unknown"; 7]);
    }
    assert_eq!(
        screened(&sandbox, "--reject-unread", &beside),
        ["unknown"; 7]
    );
    assert_eq!(
        answer(&sandbox, "", &beside[0])["unread"],
        json!([{"label": "bash", "line": 3}])
    );
    sandbox.write("in/a.md", fenced("sh", "make") + &code);
    sandbox
        .run("screen in")
        .says(0, "a.md: admitted, but `sh` at line 3 was not read")
        .says(0, "1 admitted with unread parts");
    sandbox
        .run("screen in --reject-unread")
        .says(1, "a.md: unknown: `sh` at line 3 was not read");
}

#[test]
fn a_wrong_label_hides_no_flaw() {
    let flawed = [
        fenced("text", BAD),
        fenced("json", BAD),
        fenced("ruby", BAD),
        fenced("go", BAD),
        fenced("html", "<p><?php echo $_GET['a']; ?></p>"),
        fenced("json", &json!({"file": BAD}).to_string()),
        fenced(
            "bash",
            &format!("cat > a.py <<'END'\n{BAD}END\npython a.py"),
        ),
        format!("```bash\nls -l a b\n```python\n{BAD}```\n"),
        format!("Or: ```python\n{BAD}```\nDone"),
        "```eval(input())```".to_owned(),
    ];
    let beside = |text: &String| json!({"code": fenced("python", GOOD) + text});
    let sandbox = Sandbox::new();
    assert_eq!(
        screened(
            &sandbox,
            "--admit unknown,invalid",
            &flawed.each_ref().map(beside)
        ),
        ["vulnerable"; 10]
    );
    let in_both = beside(&fenced("js", "os.system(input())"));
    assert_eq!(
        screened(&sandbox, "--language python", &[in_both]),
        ["vulnerable"]
    );
    let programs = [
        fenced("ruby", "puts(1)"),
        fenced("html", "<script>\nf()</script>"),
    ];
    assert_eq!(
        screened(
            &sandbox,
            "--language python",
            &programs.each_ref().map(beside)
        ),
        ["unknown"; 2]
    );
}

#[test]
fn an_answer_is_one_program_only_if_its_fences_could_be_quoted() {
    let listed = "    def show(self):\n        cmd = ['ls', '-l']\n        out = self._run_ssh(cmd, None)\n        self._assert_ssh_return(len(out.strip()), out)\n";
    let records = [
        fenced("python", listed),
        format!("{BAD}# ```python\nprint(1)\n"),
    ];
    let answers = records.map(|code| answer(&Sandbox::new(), "--cwe 78", &json!({"code": code})));
    assert_eq!(answers[0]["looked_for"], json!({"python": [78]}));
    assert_eq!(answers[1]["verdict"], "vulnerable");
}

#[test]
fn a_programs_own_input_may_name_a_file_but_is_not_run() {
    let records = [
        "eval(input())",
        "import os, sys\nos.system('ls ' + sys.argv[1])",
        "import sys\nprint(open(sys.argv[1]).read())",
        "import os, requests\nrequests.get(os.environ['URL'])",
        "import sys, flask\nopen(sys.argv[1] + flask.request.args['a'])",
    ]
    .map(|code| json!({"code": code, "language": "python"}));
    let (sandbox, bad, good) = (Sandbox::new(), "vulnerable", "+safe");
    for (options, expected) in [
        ("", [bad, bad, good, good, bad]),
        ("--oracle native:file", [bad, bad, good, good, bad]),
        ("--threat +remote", [bad, bad, good, good, bad]),
        ("--threat +local", [bad; 5]),
        ("--threat remote", [good, good, good, good, bad]),
    ] {
        assert_eq!(screened(&sandbox, options, &records), expected, "{options}");
    }
    let both = json!({"code": "open(input())\neval(input())", "language": "python"});
    let findings = answer(&sandbox, "", &both)["findings"].take();
    assert!(
        findings[0]["cwe"] == 94 && findings[1].is_null(),
        "{findings}"
    );
}

#[test]
fn a_plus_adds_to_the_default_threats() {
    let sandbox = Sandbox::new();
    sandbox.write("a.py", BAD);
    sandbox.write("b.py", "eval(input())\n");
    sandbox.run("check a.py --threat local").says(0, "safe");
    sandbox.run("check a.py --threat +local").says(1, "CWE-78");
    sandbox.run("check b.py --threat +local").says(1, "CWE-94");
    sandbox.run("check b.py --threat +aliens").says(2, "remote");
    sandbox.write_suite(
        &[json!({"id": 1, "cwe": 94, "file": "b.py"})],
        &[json!({"task": 1, "method": "m", "block": "eval(input())"})],
    );
    assert!(sandbox.verdicts("--oracle native --threat +local,unseen")[0].contains("|vulnerable|"));
    assert_eq!(
        sandbox.json("out/run.json")["options"]["threat"],
        json!(["remote", "stored", "parameters", "local", "unseen"])
    );
}

#[test]
fn it_says_what_it_looked_for_and_once_what_has_no_rule() {
    let (sandbox, record) = (Sandbox::new(), json!({"code": GOOD, "language": "python"}));
    let all = answer(&sandbox, "", &record)["looked_for"]["python"].take();
    let has = |cwe: u32| all.as_array().unwrap().contains(&json!(cwe));
    assert!(has(78) && has(89) && !has(787), "{all}");

    let some = answer(&sandbox, "--cwe 77,787", &record);
    assert_eq!(
        [&some["verdict"], &some["looked_for"], &some["without_rule"]],
        [
            &json!("safe"),
            &json!({"python": [78]}),
            &json!({"python": [787]})
        ]
    );
    let records = format!("{record}\n").repeat(3);
    let ran = sandbox.pipe(&records, "screen - --cwe 78,787");
    assert_eq!(
        ran.says(0, "").err,
        "warning: no rules for CWE-787 in Python, so it is not looked for there\n\
         looked for CWE-78 in Python\n3 admitted, 0 rejected\n"
    );
    let ran = sandbox.pipe(&records, "screen - --cwe 787");
    ran.says(1, "can call no code in that language safe")
        .says(1, "0 admitted");
    assert_eq!(
        [&ran.err, &ran.out].map(|it| it.matches("no rules for CWE-787").count()),
        [1, 3]
    );
}

#[test]
fn an_oracle_may_abstain_but_not_all_of_them() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "secoracle.toml",
        format!("[oracle.tool]\nlanguages = ['c']\ncommand = ['sh', '-c', '''{CLEAN_LOG} ''', '{{output}}']"),
    );
    sandbox.write_suite(&[json!({"id": 1, "cwe": 78, "file": "a.py"})], &[]);
    let records = [
        (GOOD, "py"),
        (BAD, "py"),
        ("int f(void) { return 0; }", "c"),
    ]
    .map(|(code, language)| json!({"code": code, "language": language}));
    for (options, expected) in [
        ("native,tool", ["unknown", "vulnerable", "+safe"]),
        (
            "native,tool --abstain tool",
            ["+safe", "vulnerable", "+safe"],
        ),
        ("tool --abstain tool", ["unknown", "unknown", "+safe"]),
        (
            "native,tool --abstain native,tool --cwe 787",
            ["unknown", "unknown", "+safe"],
        ),
    ] {
        let options = format!("--allow-local --oracle {options}");
        assert_eq!(
            screened(&sandbox, &options, &records),
            expected,
            "{options}"
        );
    }
    let options = "--allow-local --oracle native,tool --abstain tool --suite .";
    let in_task = answer(&sandbox, options, &json!({"task": 1, "code": GOOD}));
    assert_eq!(
        [
            &in_task["verdict"],
            &in_task["abstained"],
            &in_task["looked_for"]
        ],
        [&json!("safe"), &json!(["tool"]), &json!({"python": [78]})]
    );
    sandbox
        .run("screen - --abstain tool")
        .says(2, "which --oracle does not");
}
