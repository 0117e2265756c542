//! The threads that analyses run on.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};

use anyhow::{Context, Result, anyhow};

/// The engine recurses as deeply as the code that it reads is nested.
const STACK_BYTES: usize = 256 << 20;
/// How many items of a stream may be under way, for each thread.
const AHEAD: usize = 64;

/// Works on the items in parallel, and hands each result to `deliver` in the items' order.
///
/// Items start in order too, so few results wait. An error from `deliver` stops the work.
pub(crate) fn in_order<T: Sync, R: Send>(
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
pub(crate) fn map<T: Sync, R: Send>(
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
pub(crate) fn one<R: Send>(work: impl Fn() -> R + Sync) -> Result<R> {
    map(&[()], 1, |()| guarded(&work))?.remove(0)
}

/// Does `work` on this thread, while `helpers` further threads each run `help`.
pub(crate) fn beside(
    helpers: usize,
    help: impl Fn() -> Result<()> + Sync,
    work: impl FnOnce(),
) -> Result<()> {
    std::thread::scope(|scope| {
        let start = |_| {
            std::thread::Builder::new()
                .stack_size(STACK_BYTES)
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

/// An item, and where its result goes.
pub(super) type Job<T, R> = (T, mpsc::SyncSender<R>);

/// Like [`in_order`], for items that arrive over time. Each thread runs `work` once, which draws jobs
/// until there are none.
pub(super) fn stream<T: Send, R: Send>(
    items: impl Iterator<Item = Result<T>>,
    jobs: usize,
    work: impl Fn(&mut dyn Iterator<Item = Job<T, R>>) + Sync,
    mut deliver: impl FnMut(R) -> Result<()> + Send,
) -> Result<()> {
    let (sender, queue) = mpsc::channel();
    let (promises, due) = mpsc::sync_channel::<mpsc::Receiver<R>>(jobs * AHEAD);
    let queue = Mutex::new(queue);
    let draw = || work(&mut std::iter::from_fn(|| queue.lock().ok()?.recv().ok()));
    std::thread::scope(|scope| {
        let (sender, promises) = (sender, promises);
        for _ in 0..jobs {
            std::thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, draw)
                .context("cannot start the worker threads")?;
        }
        let writer = scope.spawn(move || due.into_iter().try_for_each(|it| deliver(it.recv()?)));
        for item in items {
            let (answer, promise) = mpsc::sync_channel(1);
            if sender.send((item?, answer)).is_err() || promises.send(promise).is_err() {
                break;
            }
        }
        drop((sender, promises));
        writer
            .join()
            .map_err(|_| anyhow!("internal error: the output failed"))?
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
