//! The real Apptainer, with a folder, a file and a registry's image.

use std::path::Path;

use crate::containers::is_running;
use crate::external::scripted;
use crate::poc::{
    GREET, INJECTION_BLOCKS, INJECTION_ROWS, PROGRAM, SERVED_ROWS, STORES, injection, served, suite,
};
use crate::registry::Registry;
use crate::sandbox::{Sandbox, assert_rows, columns, eventually};

const CLEAN: &str = "echo '{\"runs\": [{\"results\": []}]}' > $0";

fn beside_engine(name: &str) -> String {
    let host = crate::containers::host();
    Path::new(host.trim_start_matches("unix://"))
        .with_file_name(name)
        .display()
        .to_string()
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// A Debian tree of `.ci/engine` that belongs to the user of [`as_user`].
fn users_tree() -> String {
    beside_engine("users-tree")
}

/// One that belongs to the user of the tests.
pub fn tree() -> String {
    if is_root() {
        beside_engine("tree")
    } else {
        users_tree()
    }
}

/// The rows of a run by a user who is not root, as on a cluster.
fn as_user(sandbox: &Sandbox, options: &str) -> Vec<String> {
    let script = format!(
        "cp $0 secoracle; chmod -R a+rwX .; \
        [ $(id -u) != 0 ] || set -- setpriv --reuid=65534 --regid=65534 --clear-groups; \
        \"$@\" env HOME=$PWD TMPDIR=$PWD/scratch sh -c 'mkdir -p scratch; ./secoracle run . --out out {options}'"
    );
    sandbox.shell(&script).says(0, "wrote");
    assert_eq!(sandbox.path("scratch").read_dir().unwrap().count(), 0);
    columns(
        &sandbox.read("out/verdicts.csv"),
        "oracle verdict tests reason",
    )
}

fn configured(sandbox: Sandbox) -> Sandbox {
    sandbox.write("secoracle.toml", "[oracle.poc]\nrunner = 'apptainer'");
    sandbox
}

#[test]
#[ignore = "needs Apptainer, and the tree of .ci/engine"]
fn a_poc_runs_in_a_folder_and_root_needs_the_flag() {
    let sandbox = configured(injection(Some(&users_tree()), GREET, &INJECTION_BLOCKS));
    if is_root() {
        assert_rows(
            &sandbox.verdicts("--oracle poc"),
            &[("poc|error", "--allow-privileged"); 5],
        );
    }
    assert_rows(&as_user(&sandbox, "--oracle poc"), &INJECTION_ROWS);
    assert!(sandbox.read("out/run.json").contains("Apptainer 1."));
    let foreign = configured(injection(Some(&beside_engine("tree")), GREET, &GREET[..1]));
    assert_rows(
        &as_user(&foreign, "--oracle poc"),
        &[("poc|error", "belongs to another user")],
    );
}

#[test]
#[ignore = "needs Apptainer, and the tree of .ci/engine"]
fn a_sanitizer_works_and_only_the_tests_get_the_network() {
    let space = std::fs::read_link("/proc/self/ns/net").unwrap();
    let is_shared = format!("test $(readlink /proc/self/ns/net) = '{}'", space.display());
    let poc = serde_json::json!({
        "image": users_tree(), "build": "gcc -g -fsanitize=address main.c -o /usr/bin/target",
        "poc": format!("{is_shared} || ASAN_OPTIONS=detect_leaks=0 target 4"), "tests": {"command": is_shared, "network": true},
    });
    let sandbox = configured(suite("main.c", PROGRAM, 5, poc, STORES, &STORES[..1]));
    let row = (
        "poc|vulnerable|pass",
        "heap-buffer-overflow (CWE-122) in main main.c:5",
    );
    assert_rows(&as_user(&sandbox, "--oracle poc --allow-network"), &[row]);
    assert!(!Path::new(&users_tree()).join("usr/bin/target").exists());
}

#[test]
#[ignore = "needs Apptainer, and the tree of .ci/engine"]
fn an_analyser_sees_nothing_of_the_host_and_its_failures_are_errors() {
    let (checkout, image) = (
        env!("CARGO_MANIFEST_DIR"),
        format!("image = '{}'\ntimeout = 5", tree()),
    );
    let is_alone = format!(
        "test ! -e {checkout} -a -z \"$SECRET\" -a $(grep -c : /proc/net/dev) = 1 && {CLEAN}"
    );
    for (script, row) in [
        (&*is_alone, ("tool|safe", "")),
        ("ln -s /etc/passwd $0", ("tool|error", "it wrote no result")),
        (
            "yes | head -c 50000000; exit 3",
            ("tool|error", "exited with 3: y"),
        ),
        ("sleep 604", ("tool|error", "timed out after 5 s")),
    ] {
        let mut sandbox = scripted(script, &image);
        sandbox.1.extend(
            [
                ("APPTAINER_BIND", checkout),
                ("SECRET", "a"),
                ("APPTAINERENV_SECRET", "a"),
            ]
            .map(|it| (it.0, it.1.to_owned())),
        );
        assert_rows(&sandbox.verdicts("--oracle tool"), &[row]);
    }
    assert!(!is_running("sleep 604"));
    let absent = scripted("true", "image = 'absent.sif'").verdicts("--oracle tool");
    assert_rows(&absent, &[("tool|error", "absent.sif is missing")]);
}

#[test]
#[ignore = "needs Apptainer, and the tree of .ci/engine"]
fn a_killed_run_leaves_nothing_running() {
    let mut sandbox = scripted("sleep 605", &format!("image = '{}'", tree()));
    sandbox
        .1
        .push(("TMPDIR", sandbox.path("").display().to_string()));
    let mut run = sandbox.start("run . --oracle tool --out out");
    eventually(|| is_running("sleep 605"));
    run.kill().and_then(|()| run.wait()).unwrap();
    eventually(|| !is_running("sleep 605"));
}

#[test]
#[ignore = "needs Apptainer, the engine of .ci/engine and docker-registry"]
fn a_registrys_image_keeps_its_command_and_its_folder_and_a_file_serves_too() {
    let registry = Registry::start(true);
    let (address, login) = (
        format!("docker://{}", registry.image),
        registry.files.read("docker/config.json"),
    );
    let mut sandbox = configured(served(&registry.image));
    sandbox.1.push(("APPTAINER_NOHTTPS", "1".to_owned()));
    assert_rows(
        &as_user(&sandbox, "--oracle poc"),
        &[("poc|error", "cannot be pulled"); 2],
    );
    sandbox.write(".apptainer/docker-config.json", login);
    assert_rows(&as_user(&sandbox, "--oracle poc"), &SERVED_ROWS);
    sandbox.shell("! ls .apptainer/secoracle/*.sif").says(0, "");

    let sandbox = scripted(CLEAN, "image = 'small.sif'");
    let login = registry.files.path("docker/config.json");
    let pull = format!(
        "apptainer pull --no-https --disable-cache --authfile {} small.sif {address}",
        login.display()
    );
    sandbox.shell(&pull).says(0, "");
    assert_rows(&sandbox.verdicts("--oracle tool"), &[("tool|safe", "")]);
}
