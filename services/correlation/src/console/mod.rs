//! The console: pages rendered on the server, with no script and nothing from outside. Maud escapes every value.

mod attack_graph;
mod campaign;
mod health;
mod host;
mod layout;
mod malware;
mod queue;
mod report;
mod routes;
mod rules;
mod session;
mod widgets;

pub use report::report;
pub(crate) use routes::{ROUTES, refusal};
pub(crate) use session::{is_same_origin, signed_in};

/// Where a view is shown, which decides its links and whether it has buttons.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Medium {
    File,
    ReadOnly,
    Triage,
}
