//! Work in parallel: on threads, and in processes that contain its failures.

mod line;
mod pool;
mod process;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};

use anyhow::{Context, Result, anyhow};

use crate::engine::threads::{guarded, stack_bytes};
pub(super) use line::{ARGUMENT, Line, serve};
pub(crate) use pool::Workers;
pub(super) use pool::{Order, Worker};
pub(super) use process::Death;

/// How many items of a stream may be under way, for each thread.
const AHEAD: usize = 64;

/// Works on the items in parallel, and hands each result to `deliver` at once, with its item's
/// position. Items start in their order. An error from `deliver` stops the work.
pub(super) fn as_done<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(&T) -> R + Sync,
    mut deliver: impl FnMut(usize, R) -> Result<()>,
) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(jobs.min(items.len()).max(1))
        .stack_size(stack_bytes()?)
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
        results
            .into_iter()
            .try_for_each(|(index, result)| deliver(index, result))
    })
}

/// Like [`as_done`], but delivers in the items' order.
pub(crate) fn in_order<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(&T) -> R + Sync,
    mut deliver: impl FnMut(&T, R) -> Result<()>,
) -> Result<()> {
    let (mut waiting, mut due) = (BTreeMap::new(), 0);
    as_done(items, jobs, work, |index, result| {
        waiting.insert(index, result);
        while let Some(result) = waiting.remove(&due) {
            deliver(&items[due], result)?;
            due += 1;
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

/// Like [`in_order`], for items that arrive over time. Its threads lack the stack for an analysis.
pub(super) fn stream<T: Send, R: Send>(
    items: impl Iterator<Item = Result<T>>,
    jobs: usize,
    work: impl Fn(T) -> R + Sync,
    mut deliver: impl FnMut(R) -> Result<()> + Send,
) -> Result<()> {
    let (sender, queue) = mpsc::channel::<(T, mpsc::SyncSender<R>)>();
    let (promises, due) = mpsc::sync_channel::<mpsc::Receiver<R>>(jobs * AHEAD);
    let queue = Mutex::new(queue);
    let draw = || {
        for (item, answer) in std::iter::from_fn(|| queue.lock().ok()?.recv().ok()) {
            // Nobody waits for it if the output has failed.
            let _ = answer.send(work(item));
        }
    };
    std::thread::scope(|scope| {
        let (sender, promises) = (sender, promises);
        for _ in 0..jobs {
            std::thread::Builder::new()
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
