//! AWS flow logs that come without a header, as they do from CloudWatch and Firehose.

use super::{LogOptions, split::SPACES, table::Table};

const DEFAULT_HEADER: &[u8] =
    b"version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end action log-status";

/// Only the default format can be read without its header.
pub fn is_default_record(line: &[u8]) -> bool {
    let words: Vec<&[u8]> = line.trim_ascii().splitn(15, |byte| *byte == SPACES).collect();
    words.len() == 14 && words[0] == b"2" && words[2].starts_with(b"eni-")
}

pub fn default_table() -> Table {
    Table::new(DEFAULT_HEADER, SPACES, &LogOptions::default())
}
