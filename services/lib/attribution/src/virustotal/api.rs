//! One lookup in VirusTotal's v3 API, and what each of its errors means. There is no call here that sends a file.

use std::{io, time::Duration};

use serde_json::Value;
use spoor_outbound::{Http, OutboundError};

use super::quota::{Clock, Ledger};

const ATTEMPTS: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error("VirusTotal refused the key ({0}); check it, and that its account is active")]
    Key(String),
    #[error("the key may not make this request ({0})")]
    Forbidden(String),
    #[error("the key's quota is used up ({0}); a day's quota returns at 00:00 UTC")]
    Quota(String),
    #[error("VirusTotal keeps failing ({0})")]
    Unavailable(String),
    /// This and the next concern one hash, and others may still succeed.
    #[error("VirusTotal has not finished with it ({0})")]
    NotYet(String),
    #[error("VirusTotal gave no report ({0})")]
    Refused(String),
    #[error(transparent)]
    Outbound(#[from] OutboundError),
    #[error("cannot use the cache: {0}")]
    Cache(#[from] io::Error),
}

impl LookupError {
    pub fn concerns_one_hash(&self) -> bool {
        matches!(self, Self::NotYet(_) | Self::Refused(_))
    }
}

pub(super) struct Api {
    pub http: Http,
    pub root: String,
    pub key: String,
    pub ledger: Ledger,
    pub clock: Box<dyn Clock>,
}

impl Api {
    /// `None` if VirusTotal has no such thing. Passing faults are waited out.
    pub fn get(&self, path: &str) -> Result<Option<Value>, LookupError> {
        let mut attempt = 0;
        loop {
            if !self.ledger.spend(self.clock.as_ref())? {
                return Err(LookupError::Quota("by Spoor's own count".into()));
            }
            attempt += 1;
            let backoff = Duration::from_secs(1 << (2 * attempt));
            let (error, wait) =
                match self.http.get_directly(&format!("{}/{path}", self.root), &[("x-apikey", &self.key)]) {
                    Err(error) => (LookupError::Unavailable(error.to_string()), backoff),
                    Ok(reply) => {
                        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
                        let [code, message] =
                            ["code", "message"].map(|key| body["error"][key].as_str().unwrap_or_default());
                        let detail = format!("{} {code:.60} {message:.200}", reply.status).replace(&self.key, "KEY");
                        let detail = spoor_types::printable(&detail).trim_end().to_owned();
                        let asked = |otherwise| reply.retry_after().unwrap_or(otherwise);
                        match (reply.status, code) {
                            (200, _) if body.get("data").is_some() => return Ok(Some(body)),
                            // Without the code, it is some other server's 404, and must not be remembered as an answer.
                            (404, "NotFoundError") => return Ok(None),
                            (400, "NotAvailableYet") => return Err(LookupError::NotYet(detail)),
                            (400 | 409, _) => return Err(LookupError::Refused(detail)),
                            (401, _) => return Err(LookupError::Key(detail)),
                            (403, _) => return Err(LookupError::Forbidden(detail)),
                            // The reply does not say whether the minute's, the day's or the month's is gone.
                            (429, "QuotaExceededError") if attempt > 1 => return Err(LookupError::Quota(detail)),
                            (429, "QuotaExceededError") => (LookupError::Quota(detail), asked(Duration::from_secs(61))),
                            (424 | 429 | 500.., _) => (LookupError::Unavailable(detail), asked(backoff)),
                            _ => return Err(LookupError::Unavailable(format!("{detail}, which its API never sends"))),
                        }
                    }
                };
            if attempt == ATTEMPTS || wait > LONGEST_WAIT {
                return Err(error);
            }
            self.clock.sleep(wait);
        }
    }
}
