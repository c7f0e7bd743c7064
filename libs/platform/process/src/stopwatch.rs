use std::{
    sync::{Mutex, PoisonError},
    time::Instant,
};

/// Adds up time over any number of waiters, including the waits that have not ended yet.
#[derive(Debug, Default)]
pub struct Stopwatch(Mutex<Tally>);

#[derive(Debug, Default)]
struct Tally {
    seconds: f64,
    running: u32,
    updated: Option<Instant>,
}

/// Counts until it is dropped.
pub struct Lap<'a>(&'a Stopwatch);

impl Stopwatch {
    pub fn start(&self) -> Lap<'_> {
        self.advance(1);
        Lap(self)
    }

    pub fn seconds(&self) -> f64 {
        self.advance(0)
    }

    fn advance(&self, joining: i32) -> f64 {
        let mut tally = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let elapsed = tally.updated.replace(now).map_or(0.0, |before| (now - before).as_secs_f64());
        tally.seconds += elapsed * f64::from(tally.running);
        tally.running = tally.running.saturating_add_signed(joining);
        tally.seconds
    }
}

impl Drop for Lap<'_> {
    fn drop(&mut self) {
        self.0.advance(-1);
    }
}
