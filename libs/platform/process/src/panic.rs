use std::panic::{AssertUnwindSafe, catch_unwind};

/// Turns a panic into its message, so that a bug which one message meets does not stop all the others. The caller must
/// not go on using what the work may have left half changed.
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        format!("it met a bug in Spoor: {}", text.unwrap_or("a panic"))
    })
}
