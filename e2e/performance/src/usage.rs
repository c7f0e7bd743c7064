//! What a process costs, as Linux counts it.

use std::{
    fmt::Display,
    fs,
    io::{Read, Seek},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

pub fn spoor(arguments: &[&str]) -> Command {
    let beside = std::env::current_exe().unwrap().with_file_name("spoor");
    let mut command = Command::new(std::env::var_os("SPOOR_BINARY").unwrap_or(beside.into()));
    command.args(arguments);
    command
}

/// User and system time, with all threads.
pub fn cpu_seconds(process: impl Display) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let times = stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2);
    times.map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

/// The processor time that `work` takes in this process.
pub fn cpu<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let (start, outcome) = (cpu_seconds("self"), work());
    (cpu_seconds("self") - start, outcome)
}

/// Repeats `work`, which says how many items it made, and gives millions of them per CPU-second.
pub fn millions_per_second(mut work: impl FnMut() -> usize) -> f64 {
    let (start, mut count) = (cpu_seconds("self"), 0);
    while cpu_seconds("self") - start < 0.5 {
        count += work();
    }
    count as f64 / (cpu_seconds("self") - start) / 1e6
}

/// The most resident memory so far. `None` once the process has ended.
pub fn peak_mebibytes(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(peak.split_whitespace().next()?.parse::<u64>().ok()?.div_ceil(1024))
}

pub struct Usage {
    pub seconds: f64,
    pub mebibytes: u64,
    /// Standard error.
    pub messages: String,
}

/// Runs a command that must succeed, and throws its output away.
pub fn run(command: &mut Command) -> Usage {
    let (mut errors, mut messages, start) = (tempfile::tempfile().unwrap(), String::new(), Instant::now());
    let mut child = command.stdout(Stdio::null()).stderr(errors.try_clone().unwrap()).spawn().unwrap();
    let id = child.id();
    let sample = move || peak_mebibytes(id).inspect(|_| thread::sleep(Duration::from_millis(10)));
    let watcher = thread::spawn(move || std::iter::from_fn(sample).last());
    let (status, seconds) = (child.wait().unwrap(), start.elapsed().as_secs_f64());
    errors.rewind().and_then(|()| errors.read_to_string(&mut messages)).unwrap();
    assert!(status.success(), "{command:?}: {messages}");
    Usage { seconds, mebibytes: watcher.join().unwrap().unwrap_or(0), messages }
}

/// The median of up to 21 times in seconds, or as many as fit in a second, as milliseconds.
pub fn median_milliseconds(mut time: impl FnMut() -> f64) -> String {
    let mut times = Vec::new();
    while times.len() < 21 && times.iter().sum::<f64>() < 1.0 {
        times.push(time());
    }
    times.sort_by(f64::total_cmp);
    let median = 1000.0 * times[times.len() / 2];
    format!("{median:.*}", usize::from(median < 10.0))
}

/// A child that is killed when this is dropped.
pub struct Running(pub Child);

impl Running {
    /// Sends SIGTERM, and waits.
    pub fn stop(mut self) {
        Command::new("sh").args(["-c", r#"kill "$0""#, &self.0.id().to_string()]).status().unwrap();
        self.0.wait().unwrap();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
