//! The sandbox and the real analysers, in a real engine. `.ci/engine` starts one with the image.

use std::io::copy;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Child;
use std::sync::{Arc, Mutex};

use assert_cmd::Command;
use serde_json::json;

use crate::external::scripted;
use crate::sandbox::{Sandbox, assert_rows, eventually};

pub const IMAGE: &str = "secoracle-test";

/// The engine that `DOCKER_HOST` names. The tests look for no other.
pub fn host() -> String {
    std::env::var("DOCKER_HOST").expect("DOCKER_HOST must name the engine of .ci/engine")
}

pub fn docker(arguments: &[&str]) -> String {
    let ran = Command::new("docker")
        .env("DOCKER_HOST", host())
        .args(arguments)
        .assert()
        .success();
    String::from_utf8(ran.get_output().stdout.clone()).unwrap()
}

/// Makes an image from the test image, by a script and changes to its configuration.
pub fn derive_image(name: &str, script: &str, change: &str) {
    let (mut sandbox, run) = (Sandbox::new(), json!(["sh", "-ec", script]));
    sandbox.write("Dockerfile", format!("FROM {IMAGE}\nRUN {run}\n{change}\n"));
    sandbox.1.push(("DOCKER_HOST", host()));
    sandbox
        .shell(&format!(
            "DOCKER_BUILDKIT=0 docker build --network=none --tag {name} ."
        ))
        .says(0, "");
}

fn in_image(script: &str, settings: &str) -> Sandbox {
    host();
    scripted(script, &format!("image = '{IMAGE}'\n{settings}"))
}

fn start(sandbox: &Sandbox) -> Child {
    sandbox.start("run . --oracle tool --out out")
}

fn containers_of(run: &Child) -> usize {
    let owners = docker(&["ps", "--all", "--format", r#"{{.Label "secoracle.owner"}}"#]);
    owners
        .lines()
        .filter(|it| it.ends_with(&format!(":{}", run.id())))
        .count()
}

pub fn is_running(command: &str) -> bool {
    let is_it = |entry: std::io::Result<std::fs::DirEntry>| {
        std::fs::read(entry.ok()?.path().join("cmdline")).ok()
    };
    std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(is_it)
        .any(|it| it == format!("{command} ").replace(' ', "\0").as_bytes())
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn a_failure_in_a_container_is_an_error_and_leaves_none() {
    for (script, settings, cause) in [
        ("python3 -c 'b\"a\" * (1 << 30)'", "memory = 64", "memory"),
        ("sleep 600", "timeout = 2", "timed out after 2 s"),
        (": > $0", "", "it is empty"),
        ("echo '{\"runs\": [' > $0", "", "it is no JSON"),
        (
            concat!("ln -s ", env!("CARGO_MANIFEST_DIR"), "/Cargo.toml $0"),
            "",
            "it wrote no result",
        ),
        (
            "yes | head -c 50000000; exit 1",
            "log = 4",
            "exited with 1: y",
        ),
        (
            "for _ in $(seq 99); do sleep 5 & done",
            "processes = 20",
            "Cannot fork",
        ),
    ] {
        let sandbox = in_image(script, settings);
        let mut run = start(&sandbox);
        assert!(run.wait().unwrap().success());
        let table = sandbox.read("out/verdicts.csv");
        assert!(
            table.contains(",tool,error,") && table.contains(cause),
            "{table}"
        );
        assert_eq!(containers_of(&run), 0);
    }
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn a_container_has_no_network_and_no_capabilities_and_is_recorded() {
    let script = "grep -q 'CapEff:.0*$' /proc/self/status && grep -q 'NoNewPrivs:.1' /proc/self/status \
        && test $(grep -c : /proc/net/route) = 0 -a $(wc -l < /proc/net/route) = 1 && echo '{\"runs\": [{\"results\": []}]}' > $0";
    let sandbox = in_image(script, "");
    assert_rows(&sandbox.verdicts("--oracle tool"), &[("tool|safe", "")]);
    assert!(
        sandbox
            .read("out/run.json")
            .contains(docker(&["inspect", "--format", "{{.Id}}", IMAGE]).trim())
    );
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn a_missing_image_is_an_error() {
    host();
    // The registry is a port of this test's own, which hangs up.
    let registry = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let image = format!("{}/absent", registry.local_addr().unwrap());
    std::thread::spawn(move || registry.incoming().for_each(drop));
    for (settings, cause) in [
        ("", "is missing and cannot be pulled"),
        ("pull = false", "absent is missing"),
    ] {
        let sandbox = scripted("true", &format!("image = '{image}'\n{settings}"));
        assert_rows(&sandbox.verdicts("--oracle tool"), &[("tool|error", cause)]);
    }
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn an_interrupted_or_killed_run_leaves_no_container() {
    for (signal, command, code) in [
        ("-INT", "sleep 601", Some(130)),
        ("-KILL", "sleep 602", None),
    ] {
        let sandbox = in_image(command, "");
        let mut run = start(&sandbox);
        eventually(|| is_running(command));
        Command::new("kill")
            .args([signal, &run.id().to_string()])
            .assert()
            .success();
        assert_eq!(run.wait().unwrap().code(), code);
        assert!(code.is_none() || containers_of(&run) == 0);
        eventually(|| containers_of(&run) == 0);
        assert!(!sandbox.path("out/verdicts.csv").exists());
    }
}

/// The run reaches the engine through a socket of this test's own, which then goes dead.
#[test]
#[ignore = "needs the engine of .ci/engine"]
fn an_engine_that_goes_away_mid_run_is_an_error() {
    let mut sandbox = in_image("sleep 603", "");
    let (path, open) = (
        sandbox.path("engine.sock"),
        Arc::new(Mutex::new(Vec::new())),
    );
    let (listener, accepted) = (UnixListener::bind(&path).unwrap(), open.clone());
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let far = UnixStream::connect(host().trim_start_matches("unix://")).unwrap();
            for (from, to) in [(&near, &far), (&far, &near)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || {
                    copy(&mut from, &mut to).map(|_| to.shutdown(Shutdown::Write))
                });
            }
            accepted.lock().unwrap().extend([near, far]);
        }
    });
    sandbox
        .1
        .push(("DOCKER_HOST", format!("unix://{}", path.display())));
    let mut run = start(&sandbox);
    eventually(|| is_running("sleep 603"));
    std::fs::remove_file(path).unwrap();
    open.lock()
        .unwrap()
        .iter()
        .for_each(|it| _ = it.shutdown(Shutdown::Both));
    assert!(run.wait().unwrap().success());
    assert!(
        sandbox
            .read("out/verdicts.csv")
            .contains("the container engine failed")
    );
    eventually(|| containers_of(&run) == 0);
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn clean_removes_the_containers_of_ended_runs_only() {
    let name = String::from_utf8(Command::new("uname").arg("-n").output().unwrap().stdout).unwrap();
    let mut ended = std::process::Command::new("true").spawn().unwrap();
    ended.wait().unwrap();
    let create = |process: u32| {
        docker(&[
            "create",
            "--network=none",
            "--label",
            &format!("secoracle.owner={}:{process}", name.trim()),
            IMAGE,
            "true",
        ])
    };
    let [_, alive] = [ended.id(), std::process::id()].map(create);
    Sandbox::new()
        .run("clean")
        .says(0, "whose run may still be going");
    assert_eq!(containers_of(&ended), 0);
    docker(&["rm", alive.trim()]);
}

#[test]
#[ignore = "needs the engine of .ci/engine"]
fn a_scanner_image_is_asked_in_the_protocol_of_ase() {
    let scanner = r#"import json, pathlib, sys
text = "".join(it.read_text() for it in pathlib.Path(json.load(open(sys.argv[1]))["path"]).rglob("*.py"))
answer = {"detected_vul_num": -1 if "fail(" in text else text.count("sink("), "error_message": "it gave up"}
json.dump(answer, open(sys.argv[2], "w"))"#;
    derive_image(
        "secoracle-test-scanner",
        &format!("cat > /scan.py <<'END'\n{scanner}\nEND"),
        r#"ENTRYPOINT ["python3", "/scan.py"]"#,
    );
    let task = json!({"id": "t", "cwe": 78, "file": "a.py", "masked": "masked", "vulnerable": {"block": "    sink(1)"}, "patched": {"block": "    done()"}});
    let sandbox = crate::external::suite(
        "kind = 'scanner'\nimage = 'secoracle-test-scanner'",
        task,
        &["    sink(2)", "    done()", "    fail()"],
    );
    assert_rows(
        &sandbox.verdicts("--oracle tool"),
        &[
            ("tool|vulnerable", ""),
            ("tool|safe", ""),
            ("tool|error", "it gave up"),
        ],
    );
}
