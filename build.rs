//! Rebuilds the crate when an embedded folder changes.

fn main() {
    println!("cargo::rerun-if-changed=rules");
    println!("cargo::rerun-if-changed=fixtures");
    println!("cargo::rerun-if-changed=queries");
}
