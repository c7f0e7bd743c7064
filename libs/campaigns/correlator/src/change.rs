//! The changes that findings and outside events make to a campaign.

use serde::{Deserialize, Serialize};
use spoor_alerts::{Signal, UserOnHost};
use spoor_records::Host;

use crate::campaign::Campaign;

/// It may wait in the backlog as JSON.
#[derive(Serialize, Deserialize)]
pub(crate) enum Change {
    /// Another campaign, or the one that a single finding would make.
    Absorb(Box<Campaign>),
    Signal(Box<Signal>),
    User(UserOnHost),
    Move {
        from: Host,
        to: Host,
    },
    /// The table of evidence has new figures.
    Traffic,
}

impl Change {
    pub fn apply_to(self, campaign: &mut Campaign) {
        match self {
            Self::Absorb(other) => {
                // A confirmed campaign outlives its indicator, and now rests on more than that.
                campaign.withdrawn = None;
                campaign.absorb(*other);
            }
            Self::Signal(signal) => campaign.add_signal(*signal),
            Self::User(user) => campaign.add_user(user),
            Self::Move { from, to } => campaign.move_host(from, to),
            Self::Traffic => {}
        }
    }
}
