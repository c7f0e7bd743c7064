//! Standard error for a process that must not wait for its reader.
//!
//! tracing-appender does much the same, but prints to standard output if it cannot finish, and waits for that reader.

use std::{
    collections::VecDeque,
    io::{self, Write},
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

/// Past this, lines are dropped and counted.
const MAX_WAITING_BYTES: usize = 1 << 20;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

static QUEUE: Mutex<Queue> = Mutex::new(Queue { is_detached: false, lines: VecDeque::new(), bytes: 0, dropped: 0 });
static CHANGED: Condvar = Condvar::new();

struct Queue {
    is_detached: bool,
    lines: VecDeque<Vec<u8>>,
    /// Of those, and of the one that is being written.
    bytes: usize,
    /// Since a line last said so.
    dropped: u64,
}

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes a whole line in each write. It never fails: a message that nobody can read is no reason to stop.
pub struct Stderr;

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut queue = queue();
        if !queue.is_detached {
            drop(queue);
            _ = io::stderr().write_all(line);
        } else if queue.bytes > MAX_WAITING_BYTES {
            queue.dropped += 1;
            metrics::counter!("spoor_log_lines_dropped_total").increment(1);
        } else {
            queue.bytes += line.len();
            queue.lines.push_back(line.to_vec());
            CHANGED.notify_all();
        }
        Ok(line.len())
    }

    /// Gives the reader a moment to take what is waiting.
    fn flush(&mut self) -> io::Result<()> {
        drop(CHANGED.wait_timeout_while(queue(), FLUSH_TIMEOUT, |queue| queue.bytes > 0));
        Ok(())
    }
}

impl Stderr {
    pub fn print_line(line: impl std::fmt::Display) {
        _ = Self.write_all(format!("{line}\n").as_bytes());
    }

    /// From now on a thread of its own writes the lines, and the messages of panics too.
    pub fn detach() -> io::Result<()> {
        let mut queue = queue();
        if !queue.is_detached {
            thread::Builder::new().name("stderr".into()).spawn(write_lines)?;
            queue.is_detached = true;
            std::panic::set_hook(Box::new(|panic| {
                let backtrace = std::backtrace::Backtrace::capture();
                Self::print_line(format_args!("spoor: {panic}\n{backtrace}"));
                _ = Self.flush();
            }));
        }
        Ok(())
    }
}

fn write_lines() {
    loop {
        let waiting = CHANGED.wait_while(queue(), |queue| queue.lines.is_empty());
        let line = waiting.unwrap_or_else(PoisonError::into_inner).lines.pop_front().unwrap_or_default();
        _ = io::stderr().write_all(&line);

        let mut queue = queue();
        queue.bytes -= line.len();
        let dropped = if queue.lines.is_empty() { std::mem::take(&mut queue.dropped) } else { 0 };
        drop(queue);
        CHANGED.notify_all();
        if dropped > 0 {
            tracing::warn!(dropped, "lines of the log were dropped, because standard error was not being read");
        }
    }
}
