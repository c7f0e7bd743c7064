//! What the HTTP endpoint and the forwarder agree on.

use std::path::Path;

use anyhow::Context as _;

pub const LOGS_PATH: &str = "/v1/logs";
pub const SEGMENTS_PATH: &str = "/v1/segments";
pub const BACKFILL_PATH: &str = "/v1/backfill";
pub const HEALTH_PATH: &str = "/v1/health";

pub const SITE_HEADER: &str = "spoor-site";
pub const SOURCE_HEADER: &str = "spoor-source";
pub const FORWARDER_HEADER: &str = "spoor-forwarder";
pub const BATCH_HEADER: &str = "spoor-batch";
pub const AGAIN_HEADER: &str = "spoor-again";
pub const CLOCK_HEADER: &str = "spoor-clock";

/// The body of a successful answer to a forwarder.
pub const STORED: &str = "stored";
pub const MAX_FORWARDED_EXPORTERS: usize = 256;
const SHORTEST_TOKEN: usize = 16;

/// At least one token. There may be several, one on each line, so that they can be rotated.
pub fn read_tokens(path: &Path) -> anyhow::Result<Vec<String>> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read the token in {}", path.display()))?;
    let lines = spoor_text::unmarked(&text).lines().map(spoor_text::without_comment);
    let tokens: Vec<String> = lines.flat_map(str::split_whitespace).map(str::to_owned).collect();
    anyhow::ensure!(
        !tokens.is_empty() && tokens.iter().all(|token| token.len() >= SHORTEST_TOKEN),
        "{} must hold a token of at least {SHORTEST_TOKEN} characters. Make one with `openssl rand -hex 32`",
        path.display()
    );
    Ok(tokens)
}
