//! A wrong clock stops no sweep and costs no baseline.

use spoor_model::features::EdgeFeature;
use spoor_settings::DetectionSettings;

use crate::tenant::{Tenant, connection, host, peer, second};

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
const YEAR: f64 = 365.0 * DAY;

/// One connection a minute.
fn talk(tenant: &mut Tenant, number: u32, from: f64, seconds: f64) {
    let minutes = 0..(seconds / 60.0) as u32;
    tenant.observe(minutes.map(|minute| connection(from + 60.0 * f64::from(minute), host(number), peer(0), 443)));
}

/// Host 0 has talked for two days, and host 1 only on the first.
fn two_days_old() -> Tenant {
    let mut tenant = Tenant::new(DetectionSettings::default());
    talk(&mut tenant, 1, 0.0, 600.0);
    talk(&mut tenant, 0, 600.0, 2.0 * DAY - 600.0);
    tenant
}

fn sweeps_in_the_hour_from(tenant: &mut Tenant, from: f64) -> usize {
    tenant.sights.0.clear();
    talk(tenant, 0, from, HOUR);
    tenant.sights.0.iter().filter(|sight| sight.in_sweep && sight.time >= second(from)).count()
}

#[test]
fn a_clock_that_is_wrong_for_an_hour_and_then_right_again_loses_nothing() {
    for error in [YEAR, 5.0 * HOUR, -YEAR] {
        let mut tenant = two_days_old();
        for (from, seconds) in [(2.0 * DAY + error, HOUR), (2.0 * DAY + HOUR, 600.0)] {
            tenant.rewind(second(from));
            talk(&mut tenant, 0, from, seconds);
            tenant.restart();
        }
        assert!(sweeps_in_the_hour_from(&mut tenant, 2.0 * DAY + 2.0 * HOUR) >= 11, "{error}");
        let first_seen = tenant.view(host(1)).unwrap().first_seen;
        assert!((first_seen.seconds() - second(0.0).seconds()).abs() <= 600.0, "{error}: {first_seen}");
    }
}

#[test]
fn the_flows_that_piled_up_in_a_frozen_step_are_not_scored_as_one_burst() {
    let (mut frozen, mut sound) = (two_days_old(), two_days_old());
    frozen.tick(second(YEAR));
    for tenant in [&mut frozen, &mut sound] {
        talk(tenant, 0, 2.0 * DAY, 10.0 * DAY);
        tenant.rewind(second(12.0 * DAY));
        assert!(sweeps_in_the_hour_from(tenant, 12.0 * DAY) >= 11);
    }
    let busiest = |tenant: &Tenant| {
        tenant.sights.0.iter().map(|sight| sight.edges[EdgeFeature::OpenedDay as usize]).fold(0.0, f32::max)
    };
    assert!(busiest(&frozen) <= busiest(&sound));
}

#[test]
fn an_idle_host_is_still_forgotten_after_an_outage() {
    let mut tenant = two_days_old();
    talk(&mut tenant, 0, YEAR, 30.0 * DAY);
    assert!(tenant.view(host(1)).is_some());
    talk(&mut tenant, 0, YEAR + 30.0 * DAY, 6.0 * DAY);
    assert!(tenant.view(host(1)).is_none());
}

#[test]
fn a_jump_that_is_put_right_within_the_same_step_misdates_nothing() {
    for seconds_ahead in [0.0, 600.0] {
        let mut tenant = Tenant::new(DetectionSettings::default());
        talk(&mut tenant, 1, 0.0, 660.0);
        tenant.tick(second(YEAR));
        talk(&mut tenant, 0, YEAR, seconds_ahead);
        tenant.rewind(second(610.0));
        let view = tenant.view(host(1)).unwrap();
        assert_eq!((view.first_seen, view.last_seen), (second(0.0), second(600.0)));
        assert!(sweeps_in_the_hour_from(&mut tenant, 620.0) >= 11);
    }
}
