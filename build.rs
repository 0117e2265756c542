//! Rebuilds the crate when an embedded folder changes.

use std::path::Path;

fn main() {
    for folder in ["rules", "fixtures/rules"] {
        // Cargo rebuilds every time if a watched path is missing.
        if Path::new(folder).exists() {
            println!("cargo::rerun-if-changed={folder}");
        }
    }
}
