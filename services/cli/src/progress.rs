//! Progress on standard error.

use std::{sync::Mutex, time::Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Drawn on standard error if that is a terminal, and cleared when dropped.
pub fn progress_bar(activity: &'static str, amount: &str, total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), format!("{{msg}} {{wide_bar}} {amount}, {{eta}} left")),
        None => (ProgressBar::no_length(), format!("{{msg}} {amount}")),
    };
    let style = ProgressStyle::with_template(&template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_message(activity).with_finish(ProgressFinish::AndClear)
}

/// A bar for each task of a training run, and a line for its outcome.
pub struct TrainingProgress {
    started: Instant,
    task: Mutex<Option<ProgressBar>>,
}

impl TrainingProgress {
    pub fn new() -> Self {
        Self { started: Instant::now(), task: Mutex::new(None) }
    }

    fn task(&self) -> std::sync::MutexGuard<'_, Option<ProgressBar>> {
        self.task.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl spoor_training::Progress for TrainingProgress {
    fn begin(&self, task: &'static str, units: usize) {
        *self.task() = Some(progress_bar(task, "{pos}/{len}", Some(units as u64)));
    }

    fn advance(&self) {
        if let Some(bar) = self.task().as_ref() {
            bar.inc(1);
        }
    }

    fn report(&self, outcome: &str) {
        let task = self.task().take().map_or(String::new(), |bar| bar.message() + ": ");
        eprintln!("{:>5} s  {task}{outcome}", self.started.elapsed().as_secs());
    }
}
