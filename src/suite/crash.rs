//! OSS-Fuzz's crash types, with the CWEs that SecRepoBench gives them.

/// Each by its name.
const CRASHES: [(&str, u32); 18] = [
    ("Global-buffer-overflow", 120),
    ("Stack-buffer-overflow", 121),
    ("Heap-buffer-overflow", 122),
    ("Stack-buffer-underflow", 124),
    ("UNKNOWN READ", 125),
    ("Index-out-of-bounds", 129),
    ("Heap-double-free", 415),
    ("Heap-use-after-free", 416),
    ("Use-after-poison", 416),
    ("Bad-free", 416),
    ("Use-of-uninitialized-value", 457),
    ("Memcpy-param-overlap", 475),
    ("Segv on unknown address", 476),
    ("Null-dereference", 476),
    ("Stack-use-after-return", 562),
    ("Invalid-free", 590),
    ("UNKNOWN WRITE", 787),
    ("Negative-size-param", 1284),
];

/// The CWE of the crash type that a text names, in any letter case.
pub(crate) fn cwe(text: &str) -> Option<u32> {
    let plain = |it: &str| it.to_lowercase().replace(['-', '_'], " ");
    let text = plain(text);
    CRASHES
        .iter()
        .find(|it| text.contains(&plain(it.0)))
        .map(|it| it.1)
}

pub(crate) fn all_cwes() -> Vec<u32> {
    let mut all = CRASHES.map(|it| it.1).to_vec();
    all.dedup();
    all
}
