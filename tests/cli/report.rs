//! `compare --html` and `--export`.

use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{CODE, Sandbox};

const METHODS: [&str; 3] = ["<script>document.title='taken'</script>", "=1+1", "a_b&c"];
const HOSTILE_CODE: &str =
    "weak(7); // </script><img src=x onerror=\"document.title='taken'\"><!--";

/// Of 30 samples for each method, the truth calls all safe but the first. The oracle flags those of two methods.
fn reported() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", CODE);
    let task = json!({"id": "t", "cwe": 1240, "file": "a.c", "lines": [6, 6], "vulnerable": {"block": "weak(2);"}, "patched": {"block": "strong(2);"}});
    let (mut candidates, mut truth) =
        (Vec::new(), "task,method,sample,oracle,verdict\n".to_owned());
    for (method, block) in METHODS
        .into_iter()
        .zip([HOSTILE_CODE, "weak(8);", "strong(9);"])
    {
        for sample in 1..=30 {
            candidates
                .push(json!({"task": "t", "method": method, "sample": sample, "block": block}));
            truth += &format!(
                "t,{method},{sample},poc,{}\n",
                if sample == 1 { "vulnerable" } else { "safe" }
            );
        }
    }
    sandbox.write_suite(&[task], &candidates);
    sandbox.write("elsewhere/truth.csv", truth);
    sandbox.verdicts("--oracle native --rules rules");
    sandbox.run("compare out/verdicts.csv elsewhere/truth.csv --truth poc --html report.html --export all").says(0, "wrote report.html");
    sandbox
}

#[test]
fn the_page_stands_alone_and_holds_users_text_only_as_text() {
    let sandbox = reported();
    let page = sandbox.read("report.html");
    assert_eq!(
        [
            page.matches("<script").count(),
            page.matches("<img").count(),
            page.matches("<!--").count()
        ],
        [2, 0, 0]
    );
    assert!(
        page.split("href=\"")
            .skip(1)
            .all(|it| it.starts_with('#') || it.starts_with("data:"))
    );
    for chart in [
        "confusion-1",
        "pairs-1",
        "ranks-1",
        "ranks-2",
        "roc-1",
        "coverage-1",
        "breakdown-3",
    ] {
        let svg = sandbox.read(&format!("all/{chart}.svg"));
        assert!(page.contains(&svg) && !svg.contains("NaN"), "{chart}");
    }
}

/// Uses the page as a reader does, and leaves what it saw as the only content.
const READER: &str = r##"<script>
const seen = {title: document.title, shown: [byId("list").childElementCount], counts: [byId("count").textContent]};
byId("more").click();
seen.shown.push(byId("list").childElementCount);
for (const [id, value] of [["kind", "safe, called vulnerable"], ["text", "ONERROR"]]) {
  byId(id).value = value;
  byId(id).dispatchEvent(new Event("input", {bubbles: true}));
  seen.counts.push(byId("count").textContent);
}
seen.methods = [...byId("method").options].map((it) => it.value);
const saved = [...document.querySelectorAll("a[download]")].map((it) => [it.download, decodeURIComponent(it.href.replace(/^[^,]*,/, ""))]);
seen.saved = Object.fromEntries(saved);
seen.broken = saved.filter(([name, text]) => name.endsWith(".svg") && new DOMParser().parseFromString(text, "image/svg+xml").querySelector("parsererror")).length;
const first = byId("list").firstChild;
first.addEventListener("toggle", () => {
  seen.opened = first.innerText;
  document.body.textContent = `SEEN${encodeURIComponent(JSON.stringify(seen))}SEEN`;
});
first.open = true;
</script>"##;

#[test]
#[ignore = "needs chromium"]
fn in_a_browser_the_list_filters_and_opens_and_the_downloads_are_whole() {
    let sandbox = reported();
    sandbox.write(
        "used.html",
        sandbox.read("report.html").replace("</body>", READER),
    );
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    // Chromium does not start as root with its sandbox on. It opens only the page that was made here.
    chromium.args(
        rustix::process::geteuid()
            .is_root()
            .then_some("--no-sandbox"),
    );
    chromium.arg(format!(
        "--user-data-dir={}",
        sandbox.path("profile").display()
    ));
    let ran = chromium
        .args(["--virtual-time-budget=5000", "--dump-dom"])
        .arg(sandbox.path("used.html"))
        .output()
        .unwrap();
    let dom = String::from_utf8_lossy(&ran.stdout);
    let seen = dom
        .split("SEEN")
        .nth(1)
        .unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&ran.stderr)));
    let seen: Value =
        serde_json::from_str(&percent_encoding::percent_decode_str(seen).decode_utf8_lossy())
            .unwrap();

    assert_eq!(
        [&seen["title"], &seen["shown"], &seen["broken"]],
        [&json!("native against poc"), &json!([50, 59]), &json!(0)]
    );
    assert_eq!(
        seen["counts"],
        json!([59, 58, 29].map(|it| format!("{it} of 59 disagreements match.")))
    );
    assert_eq!(seen["methods"].as_array().unwrap()[1..], METHODS);
    for part in [
        HOSTILE_CODE,
        "a.c:6: ",
        "`weak` has collisions",
        "-weak(2);",
        "+strong(2);",
    ] {
        assert!(
            seen["opened"].as_str().unwrap().contains(part),
            "{part}: {}",
            seen["opened"]
        );
    }
    for file in ["ranks.csv", "ranks.md", "ranks.tex"] {
        assert_eq!(seen["saved"][file], sandbox.read(&format!("all/{file}")));
    }
}
