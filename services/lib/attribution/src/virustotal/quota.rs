//! Keeps requests within a key's quota, across runs.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const DAY_SECONDS: u64 = 86_400;
/// A little over, since the server counts a request when it arrives.
const MINUTE: Duration = Duration::from_secs(61);

/// Tests pass time without waiting.
pub trait Clock: Send + Sync {
    /// Since 1970.
    fn now(&self) -> Duration;
    fn sleep(&self, duration: Duration);
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Quota {
    pub per_minute: u32,
    /// VirusTotal's days begin at 00:00 UTC.
    pub per_day: u32,
}

impl Quota {
    pub const FREE: Self = Self { per_minute: 4, per_day: 500 };
}

#[derive(Default, Serialize, Deserialize)]
struct Spent {
    day: u64,
    today: u32,
    last_minute: Vec<Duration>,
}

/// One key's spending, in a file that is locked while it is changed, so that runs side by side share the quota.
pub(super) struct Ledger {
    path: PathBuf,
    quota: Quota,
}

impl Ledger {
    pub fn new(directory: &Path, key: &str, quota: Quota) -> Self {
        Self { path: directory.join(format!(".quota-{:.12x}", Sha256::digest(key))), quota }
    }

    /// Waits until a request is allowed, and counts it. Returns false if the day has none left.
    pub fn spend(&self, clock: &dyn Clock) -> io::Result<bool> {
        let lock = File::create(self.path.with_extension("lock"))?;
        lock.lock()?;
        let saved = fs::read(&self.path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut spent: Spent = saved.unwrap_or_default();
        loop {
            let now = clock.now();
            if spent.day != now.as_secs() / DAY_SECONDS {
                (spent.day, spent.today) = (now.as_secs() / DAY_SECONDS, 0);
            }
            spent.last_minute.retain(|&at| at <= now && now - at < MINUTE);
            if spent.today >= self.quota.per_day {
                return Ok(false);
            }
            match spent.last_minute.first().filter(|_| spent.last_minute.len() >= self.quota.per_minute as usize) {
                Some(&oldest) => clock.sleep(oldest + MINUTE - now),
                None => {
                    spent.today += 1;
                    spent.last_minute.push(now);
                    return crate::replace_file(&self.path, &serde_json::to_vec(&spent)?).map(|()| true);
                }
            }
        }
    }
}
