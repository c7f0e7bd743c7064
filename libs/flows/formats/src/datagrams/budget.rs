//! Limits on the memory that senders can make the decoder hold.

/// Bytes in use, out of a total, of which no one exporter may take more than a share.
pub struct Budget {
    used: usize,
    total: usize,
    share: usize,
}

impl Budget {
    /// Takes `bytes` for an exporter that already holds `held`, if both limits allow.
    pub fn take(&mut self, held: &mut usize, bytes: usize) -> bool {
        let allowed = self.used + bytes <= self.total && *held + bytes <= self.share;
        if allowed {
            self.used += bytes;
            *held += bytes;
        }
        allowed
    }

    pub fn give_back(&mut self, held: &mut usize, bytes: usize) {
        self.used -= bytes;
        *held -= bytes;
    }
}

pub struct Budgets {
    /// Domains, templates and samplers.
    pub templates: Budget,
    /// Sets that wait for their template.
    pub waiting: Budget,
    /// A firewall's open connections.
    pub connections: Budget,
}

impl Default for Budgets {
    fn default() -> Self {
        let mebibytes = |total: usize, share: usize| Budget { used: 0, total: total << 20, share: share << 20 };
        Self { templates: mebibytes(32, 2), waiting: mebibytes(32, 16), connections: mebibytes(32, 16) }
    }
}

/// What one exporter holds of each budget.
#[derive(Default)]
pub struct Held {
    pub templates: usize,
    pub waiting: usize,
    pub connections: usize,
}
