//! Sets the alert threshold and the calibration, on traffic that the weights were not fitted to.

use spoor_model::{Calibration, Operating};

use crate::evaluate::HostDay;

/// The threshold names this many clean simulated hosts per 1,000 host-days.
const FALSE_PER_THOUSAND: f64 = 1.0;

/// `tenants` holds each tenant's host-days.
pub(crate) fn choose(tenants: &[Vec<HostDay>], screen: f32) -> Operating {
    let days = || tenants.iter().flatten();
    let clean = || days().filter(|day| !day.hostile);

    // A host that is named once is not named again the next day for the same thing, so each counts once.
    let mut worst = Vec::new();
    for tenant in tenants {
        let mut days: Vec<&HostDay> = tenant.iter().filter(|day| !day.hostile).collect();
        days.sort_by_key(|day| day.host);
        worst.extend(
            days.chunk_by(|a, b| a.host == b.host).map(|days| days.iter().map(|day| day.peak).fold(f32::MIN, f32::max)),
        );
    }
    worst.sort_by(|a, b| b.total_cmp(a));
    let allowed = (clean().count() as f64 * FALSE_PER_THOUSAND / 1000.0) as usize;

    let mut screens: Vec<f32> = clean().map(|day| day.screen_peak).collect();
    screens.sort_by(f32::total_cmp);
    Operating {
        screen,
        alert: worst.get(allowed).map_or(0.0, |&logit| logit.max(0.0)),
        usual_peak: screens.get(screens.len() * 9 / 10).copied().unwrap_or(f32::MAX),
        calibration: Calibration::fit(days().map(|day| (day.peak, day.hostile)).collect()),
    }
}
