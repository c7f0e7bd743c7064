use spoor_records::Host;

/// A campaign links to the pages of this many of its hosts, the first, and a report holds those pages.
pub(crate) const LINKED_HOSTS: usize = 200;

/// Where a view is shown, which decides its links and whether it has buttons.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    File,
    ReadOnly,
    Triage,
}

impl Medium {
    pub(crate) fn campaign_link(self, id: &str) -> String {
        match self {
            Self::File => format!("#{}", campaign_anchor(id)),
            Self::ReadOnly | Self::Triage => format!("/campaigns/{id}"),
        }
    }

    pub(crate) fn host_link(self, host: Host) -> String {
        match (self, host.site) {
            (Self::File, _) => format!("#{}", host_anchor(host)),
            (_, 0) => format!("/hosts/{}", host.address),
            (_, site) => format!("/hosts/{}?site={site}", host.address),
        }
    }
}

pub(crate) fn campaign_anchor(id: &str) -> String {
    format!("campaign-{id}")
}

pub(crate) fn host_anchor(host: Host) -> String {
    format!("host-{}-{}", host.site, host.address)
}
