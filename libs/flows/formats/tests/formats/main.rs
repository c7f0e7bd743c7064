//! Every format, through the public interface. One binary, since linking takes longer than the tests.
#![expect(clippy::unwrap_used, reason = "helpers of tests")]

mod build;
mod corpus;
mod files;
mod logs;
mod properties;
mod quirks;
