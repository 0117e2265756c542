//! `rules`: loading, listing and testing.

use crate::sandbox::{RULES, Sandbox};

#[test]
fn rules_are_listed_and_shown() {
    let sandbox = Sandbox::new();
    sandbox.run("rules list --rules rules").says(0, "weak-hash");
    sandbox
        .run("rules show weak-hash --rules rules")
        .says(0, "The hash has known collisions.")
        .says(0, "Defined at: rules/hash.toml:2:1");
    sandbox
        .run("rules show weak-hash")
        .says(2, "there is no rule `weak-hash`");
}

#[test]
fn a_bad_rule_is_refused_with_place_and_cause() {
    let query = RULES
        .lines()
        .find(|line| line.starts_with("query"))
        .unwrap();
    let pattern = format!("{query}\nmessage = \"`{{name}}` has collisions\"\nconfidence = 0.8");
    for (good, bad, cause) in [
        (
            "confidence",
            "confidance",
            ":11:1: unknown field `confidance`",
        ),
        (
            "legacy-hash",
            "weak-hash",
            ":13:1: the id `weak-hash` is already used at",
        ),
        ("\"cpp\"", "\"cobol\"", "unknown language `cobol`"),
        ("0.8", "8", "`confidence` lies between 0 and 1"),
        (
            "call_expression",
            "call",
            ":2:1: rule `weak-hash`: the `query` is not valid for C",
        ),
        ("#eq? @name", "#same? @name", "unknown predicate `#same?`"),
        (query, "query = '(call_expression)'", "captures nothing"),
        (&pattern, "", ":2:1: rule `weak-hash` needs a `query`"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("rules/hash.toml", RULES.replace(good, bad));
        let ran = sandbox.run("rules list --rules rules");
        ran.says(2, "rules/hash.toml:").says(2, cause);
    }
}

#[test]
fn a_users_rule_takes_the_place_of_a_built_in_one() {
    let sandbox = Sandbox::new();
    let check = |code: &str| sandbox.pipe(code, "check - --language c --rules rules");
    let secret = r#"void f(void) { const char *password = "pear-tree"; login(password); }"#;
    check(secret).says(1, "CWE-798");
    let rules = RULES.replace("weak-hash", "hard-coded-secret");
    sandbox.write("rules/hash.toml", rules);
    check(secret).says(0, "safe");
    check("void f(void) { weak(1); }").says(1, "hard-coded-secret");
}

#[test]
fn words_in_the_lexicon_change_verdicts() {
    let sandbox = Sandbox::new();
    let check = |callee: &str| {
        let code = format!("void {callee}(void *); int f(int *p) {{ {callee}(p); return *p; }}");
        sandbox.pipe(&code, "check - --language c --rules rules --cwe 416")
    };
    check("pool_recycle").says(0, "safe");
    check("lockfree_push").says(1, "CWE-416");
    sandbox.write("rules/words.toml", "[lexicon]\nfrees = 'recycle !lockfree'");
    check("pool_recycle").says(1, "CWE-416");
    check("lockfree_push").says(0, "safe");
}

#[test]
fn the_semantics_of_a_language_change_verdicts() {
    let sandbox = Sandbox::new();
    let code = "import os\ndef wait(n: int):\n    os.system(f'sleep {n}')\n";
    let check = || sandbox.pipe(code, "check - --language py --rules rules --cwe 78");
    check().says(1, "CWE-78");
    sandbox.write("rules/typed.toml", "semantics.python.enforces_types = true");
    check().says(0, "safe");
}

#[test]
fn a_bad_word_is_refused_with_place_and_cause() {
    for (entry, cause) in [
        ("freez = 'recycle'", "2:1: unknown variant `freez`"),
        ("frees = ['recycle']", "2:9: invalid type"),
        ("frees = 'pool_put'", "2:9: `pool_put` can never match"),
        ("frees = 'Recycle'", "2:9: `Recycle` can never match"),
        ("shell = 'a*b'", "2:9: `a*b` is none of"),
        ("shell = '*'", "2:9: `*` is none of"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("rules/words.toml", format!("[lexicon]\n{entry}"));
        let ran = sandbox.run("rules list --rules rules");
        ran.says(2, &format!("rules/words.toml:{cause}"));
    }
}

#[test]
fn a_family_lets_one_cwe_select_another() {
    let sandbox = Sandbox::new();
    let check = || {
        sandbox.pipe(
            "int x = weak(1);",
            "check - --language c --rules rules --cwe 1204",
        )
    };
    check().says(3, "no rules for CWE-1204 in C");
    let family = "[[family]]\nid = 'hashes'\ntitle = 'Hashes'\ncwes = [1204, 1240]";
    sandbox.write("rules/family.toml", family);
    check().says(1, "CWE-1240");
}

#[test]
fn fixtures_pass_or_fail_by_their_comments() {
    for (line, code, text) in [
        ("weak(1); // expect: weak-hash", 0, "1 passed, 0 failed"),
        ("weak(1); /* false-alarm: weak-hash */", 0, "1 passed"),
        (
            "hidden(1); /* miss: weak-hash, legacy-hash*/",
            0,
            "1 passed",
        ),
        ("weak(1);", 1, "a.c:2: unexpected weak-hash"),
        (
            "strong(1); // expect: weak-hash",
            1,
            "a.c:2: expected weak-hash",
        ),
        (
            "weak(1); // expect: weak-hash, legacy-hash",
            1,
            "expected legacy-hash",
        ),
        (
            "weak(1); // latent: weak-hash",
            1,
            "expected a latent weak-hash",
        ),
        ("weak(1); // miss: weak-hash", 1, "is found now"),
        ("strong(1); // false-alarm: weak-hash", 1, "is gone"),
        (
            "strong(1); // miss: weak-hush",
            1,
            "there is no rule `weak-hush`",
        ),
        ("x = = @;", 1, "not analysed"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("a.c", format!("void f(void) {{\n  {line}\n}}\n"));
        sandbox.run("rules test a.c --rules rules").says(code, text);
    }
}

#[test]
fn the_built_in_fixtures_pass_and_untested_rules_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "rules/tests/a.c",
        "void f(void) { weak(1); } // expect: weak-hash\n",
    );
    let ran = sandbox.run("rules test --rules rules");
    ran.says(0, " passed, 0 failed");
    let untested = ran
        .out
        .lines()
        .find(|line| line.starts_with("no fixture expects"))
        .unwrap();
    assert!(untested.contains("legacy-hash") && !untested.contains("weak-hash"));
}
