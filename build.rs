//! Names the build by a digest of all that goes into it, so that no cache outlives the code that filled it.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=fixtures");
    let mut digest = blake3::Hasher::new();
    for root in ["src", "rules", "queries", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={root}");
        for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
            let path = entry?.into_path();
            if path.is_file() {
                digest.update(path.as_os_str().as_encoded_bytes());
                digest.update(blake3::hash(&std::fs::read(&path)?).as_bytes());
            }
        }
    }
    println!(
        "cargo::rustc-env=SECORACLE_BUILD={:.16}",
        digest.finalize().to_hex()
    );
    Ok(())
}
