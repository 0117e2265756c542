//! The threads that analyses run on.

use std::num::NonZeroU16;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow};

/// The engine recurses as deeply as the code that it reads is nested.
pub(crate) fn stack_bytes() -> Result<usize> {
    const VARIABLE: &str = "SECORACLE_STACK_MIB";
    let Some(given) = std::env::var_os(VARIABLE) else {
        return Ok(256 << 20);
    };
    let size = given.to_str().and_then(|it| it.parse::<NonZeroU16>().ok());
    let size = size.with_context(|| {
        let given = given.display();
        format!("{VARIABLE}: expected a number from 1 to 65535, found `{given}`")
    })?;
    Ok(usize::from(size.get()) << 20)
}

/// Does `work` on this thread, while `helpers` further threads each run `help`.
pub(super) fn beside(
    helpers: usize,
    help: impl Fn() -> Result<()> + Sync,
    work: impl FnOnce(),
) -> Result<()> {
    let stack = stack_bytes()?;
    std::thread::scope(|scope| {
        let start = |_| {
            std::thread::Builder::new()
                .stack_size(stack)
                .spawn_scoped(scope, &help)
        };
        // The work gets done without a thread that cannot be started.
        let started: Vec<_> = (0..helpers).flat_map(start).collect();
        work();
        let ends: Vec<_> = started.into_iter().map(|thread| thread.join()).collect();
        ends.into_iter()
            .try_for_each(|end| end.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Turns a panic into an error. The caller must then discard any state that `work` changes.
pub(crate) fn guarded<R>(work: impl FnOnce() -> R) -> Result<R> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or_else(|| panic.downcast_ref::<&str>().copied());
        anyhow!("internal error: {}", message.unwrap_or("a panic"))
    })
}
