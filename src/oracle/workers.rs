//! The threads that analyses run on.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use anyhow::{Context, Result, anyhow};

/// The engine recurses as deeply as the code that it reads is nested.
const STACK_BYTES: usize = 256 << 20;

/// Works on the items in parallel, and hands each result to `deliver` in the items' order.
///
/// Items start in order too, so few results wait. An error from `deliver` stops the work.
pub(super) fn in_order<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(&T) -> R + Sync,
    mut deliver: impl FnMut(&T, R) -> Result<()>,
) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(jobs.min(items.len()).max(1))
        .stack_size(STACK_BYTES)
        .build()
        .context("cannot start the worker threads")?;
    let (next, work) = (&AtomicUsize::new(0), &work);
    pool.in_place_scope(|scope| {
        let (sender, results) = mpsc::sync_channel(pool.current_num_threads());
        scope.spawn_broadcast(move |_, _| {
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(item) = items.get(index) else { break };
                if sender.send((index, work(item))).is_err() {
                    break;
                }
            }
        });
        let mut waiting = BTreeMap::new();
        let mut due = 0;
        for (index, result) in results {
            waiting.insert(index, result);
            while let Some(result) = waiting.remove(&due) {
                deliver(&items[due], result)?;
                due += 1;
            }
        }
        Ok(())
    })
}

/// Like [`in_order`], but collects the results.
pub(super) fn map<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Result<Vec<R>> {
    let mut results = Vec::with_capacity(items.len());
    in_order(items, jobs, work, |_, result| {
        results.push(result);
        Ok(())
    })?;
    Ok(results)
}

/// Does one piece of work on a worker thread. A panic is an error.
pub(super) fn one<R: Send>(work: impl Fn() -> R + Sync) -> Result<R> {
    map(&[()], 1, |()| guarded(&work))?.remove(0)
}

/// Turns a panic into an error. The caller must then discard any state that `work` changes.
pub(super) fn guarded<R>(work: impl FnOnce() -> R) -> Result<R> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or_else(|| panic.downcast_ref::<&str>().copied());
        anyhow!("internal error: {}", message.unwrap_or("a panic"))
    })
}
