//! The start times of the calls in flight, so that the next caller can notice one that has
//! outlived `slow_call`. It needs no lock, thread or timer.

use super::outcome::Ticket;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::per_thread;
use crate::time::Stamp;
use once_cell::race::OnceBox;
use std::time::Duration;

const FIRST_BLOCK_SIZE: usize = 32;
/// A call tries this many entries of a block before it goes on to the next, larger block.
const TRIES: usize = 32;
/// Threads start this many entries apart, which is one cache line.
const THREAD_SPACING: usize = 4;

/// The value of either field of an entry that no call uses.
const UNUSED: u64 = 0;
/// The start time of a call that has been counted as hung.
const COUNTED: u64 = u64::MAX;

/// How a call stood against `slow_call` when it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    InTime,
    Slow,
    /// It was slow, and another caller has already counted it.
    CountedAsHung,
}

#[derive(Debug, Default)]
pub struct TimedCalls {
    first: OnceBox<Block>,
    /// No call that is yet to be counted started before this. Most callers need look no further.
    earliest_start: AtomicU64,
}

/// Blocks form a list in which each is twice the size of the last.
#[derive(Debug)]
struct Block {
    entries: Box<[Entry]>,
    next: OnceBox<Self>,
}

#[derive(Debug, Default)]
struct Entry {
    /// A call claims the entry by writing its ticket here. The bits are inverted, so that no
    /// ticket looks like [`UNUSED`].
    ticket: AtomicU64,
    started: AtomicU64,
}

impl TimedCalls {
    /// Notes the start of a call, and gives the index of its entry.
    #[inline]
    pub fn start(&self, ticket: Ticket, now: Stamp) -> u32 {
        let (mut link, mut size, mut skipped) = (&self.first, FIRST_BLOCK_SIZE, 0);
        let mut first_try = per_thread::number().wrapping_mul(THREAD_SPACING) % size;
        loop {
            let block = link.get_or_init(|| Block::new(size));
            for index in (first_try..first_try + TRIES).map(|index| index & (size - 1)) {
                if block.entries[index].claim(ticket, now) {
                    return (skipped + index) as u32;
                }
            }
            (link, skipped, size) = (&block.next, skipped + size, size * 2);
            first_try = fastrand::usize(..size);
        }
    }

    /// Frees a call's entry. `limit` is `None` if an override has removed `slow_call` meanwhile.
    #[inline]
    pub fn finish(&self, index: u32, limit: Option<Duration>) -> Timing {
        let entry = self.entry(index);
        let started = entry.started.swap(UNUSED, AcqRel);
        entry.ticket.store(UNUSED, Release);
        match limit {
            _ if started == COUNTED => Timing::CountedAsHung,
            Some(limit) if Stamp::from_bits(started).elapsed() > limit => Timing::Slow,
            _ => Timing::InTime,
        }
    }

    /// Keeps a call from counting against the circuit if it hangs. Says whether it already has.
    pub fn void_ticket(&self, index: u32) -> bool {
        let entry = self.entry(index);
        let void = |ticket: u64| (ticket != UNUSED).then_some(!Ticket::VOID.to_bits());
        let _ = entry.ticket.fetch_update(AcqRel, Acquire, void);
        entry.started.load(Acquire) == COUNTED
    }

    /// Gives `count` the ticket of each call that has outlived `limit`, once for each call.
    #[inline]
    pub fn find_hung(&self, limit: Duration, now: Stamp, count: impl Fn(Ticket)) {
        let earliest = Stamp::from_bits(self.earliest_start.load(Relaxed));
        if now.since(earliest).is_none_or(|age| age > limit) {
            self.sweep(limit, now, &count);
        }
    }

    #[cold]
    fn sweep(&self, limit: Duration, now: Stamp, count: &dyn Fn(Ticket)) {
        let mut greatest_age = Duration::ZERO;
        for entry in self.blocks().flat_map(|block| &block.entries) {
            let bits = entry.started.load(Acquire);
            if bits == UNUSED || bits == COUNTED {
                continue;
            }
            let (started, ticket) = (Stamp::from_bits(bits), entry.ticket.load(Acquire));
            let age = now.since(started).unwrap_or_else(|| started.elapsed());
            if age <= limit {
                greatest_age = greatest_age.max(age);
            } else if entry.started.compare_exchange(bits, COUNTED, AcqRel, Relaxed).is_ok() {
                count(Ticket::from_bits(!ticket));
            }
        }
        self.earliest_start.store(now.earlier_by(greatest_age).to_bits(), Relaxed);
    }

    #[inline]
    fn entry(&self, index: u32) -> &Entry {
        let mut index = index as usize;
        for block in self.blocks() {
            match block.entries.get(index) {
                Some(entry) => return entry,
                None => index -= block.entries.len(),
            }
        }
        unreachable!("`start` gives only the indexes of entries, and blocks are never removed")
    }

    #[inline]
    fn blocks(&self) -> impl Iterator<Item = &Block> {
        std::iter::successors(self.first.get(), |block| block.next.get())
    }
}

impl Block {
    fn new(size: usize) -> Box<Self> {
        let entries = std::iter::repeat_with(Entry::default).take(size).collect();
        Box::new(Self { entries, next: OnceBox::new() })
    }
}

impl Entry {
    #[inline]
    fn claim(&self, ticket: Ticket, now: Stamp) -> bool {
        let claimed = self.ticket.load(Relaxed) == UNUSED
            && self.ticket.compare_exchange(UNUSED, !ticket.to_bits(), Acquire, Relaxed).is_ok();
        if claimed {
            self.started.store(now.to_bits(), Release);
        }
        claimed
    }
}
