//! Names the build by a digest of all that goes into it, so that no cache outlives the code that filled it.

use std::hash::{DefaultHasher, Hash, Hasher};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=fixtures");
    let mut digest = DefaultHasher::new();
    for root in ["src", "rules", "queries", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={root}");
        for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
            let path = entry?.into_path();
            if path.is_file() {
                (&path, std::fs::read(&path)?).hash(&mut digest);
            }
        }
    }
    println!("cargo::rustc-env=SECORACLE_BUILD={:016x}", digest.finish());
    Ok(())
}
