//! What a campaign's requests and recommended actions are about, other than its victims.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use spoor_alerts::UserOnHost;
use spoor_findings::{Behaviour, Evidence, Stage};
use spoor_records::Host;

/// Of each role, and of users, beyond those that a campaign shows.
const MAX_UNSHOWN: usize = 10_000;

/// Why a host needs attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    /// A control server or a drop point that no clean host needs.
    HostilePeer,
    /// One that clean hosts use too.
    SharedService,
    /// Credentials were used or tried on it.
    LogonServer,
    /// Data was collected on it.
    StagingServer,
    /// The intruder came in through it.
    ExposedServer,
}

impl Role {
    const ALL: [Self; 5] =
        [Self::HostilePeer, Self::SharedService, Self::LogonServer, Self::StagingServer, Self::ExposedServer];

    /// The end of the edge that has this role, if either does.
    pub fn host_in(self, edge: &Evidence) -> Option<Host> {
        let shows = |stage| edge.behaviour.stages().contains(&stage);
        match self {
            Self::HostilePeer if leads_out(edge) && !edge.shared_peer => Some(edge.server),
            Self::SharedService if leads_out(edge) && edge.shared_peer => Some(edge.server),
            Self::LogonServer if shows(Stage::LateralMovement) || shows(Stage::CredentialAccess) => Some(edge.server),
            Self::StagingServer if shows(Stage::Collection) => Some(edge.server),
            Self::ExposedServer if shows(Stage::InitialAccess) => Some(edge.client),
            _ => None,
        }
    }
}

/// Whether the edge leads to a control server or a drop point.
pub(crate) fn leads_out(edge: &Evidence) -> bool {
    let stages = edge.behaviour.stages();
    let is_outbound = stages.contains(&Stage::CommandAndControl) || stages.contains(&Stage::Exfiltration);
    is_outbound && edge.behaviour != Behaviour::PeerToPeer
}

/// The targets of the evidence, signals and logons that a campaign has no room to show.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct UnshownTargets {
    hosts: BTreeMap<Role, BTreeSet<Host>>,
    logons: BTreeSet<(String, Host)>,
    /// Even here there was no room for some.
    pub is_incomplete: bool,
}

impl UnshownTargets {
    pub fn is_empty(&self) -> bool {
        self.hosts.is_empty() && self.logons.is_empty()
    }

    pub fn hosts(&self, role: Role) -> impl Iterator<Item = Host> {
        self.hosts.get(&role).into_iter().flatten().copied()
    }

    pub fn count(&self, role: Role) -> usize {
        self.hosts.get(&role).map_or(0, BTreeSet::len)
    }

    pub fn logons(&self) -> impl Iterator<Item = UserOnHost> {
        self.logons.iter().map(|(user, host)| UserOnHost { user: user.clone(), host: *host })
    }

    pub fn add_edge(&mut self, edge: &Evidence) {
        for role in Role::ALL {
            if let Some(host) = role.host_in(edge) {
                self.add_host(role, host);
            }
        }
    }

    pub fn add_host(&mut self, role: Role, host: Host) {
        self.is_incomplete |= !insert_if_room(self.hosts.entry(role).or_default(), host);
    }

    pub fn add_logon(&mut self, logon: UserOnHost) {
        self.is_incomplete |= !insert_if_room(&mut self.logons, (logon.user, logon.host));
    }

    pub fn absorb(&mut self, other: &Self) {
        self.is_incomplete |= other.is_incomplete;
        for role in Role::ALL {
            for host in other.hosts(role) {
                self.add_host(role, host);
            }
        }
        for logon in other.logons() {
            self.add_logon(logon);
        }
    }
}

/// Returns whether the set holds it now.
fn insert_if_room<T: Ord>(set: &mut BTreeSet<T>, item: T) -> bool {
    if set.len() >= MAX_UNSHOWN {
        return set.contains(&item);
    }
    set.insert(item);
    true
}
