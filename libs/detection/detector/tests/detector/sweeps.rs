use std::collections::BTreeMap;

use spoor_records::{Count, Flow};

use crate::tenant::{SERVER, Sight, Tenant, connection, host, peer, second};

const HOSTS: u32 = 7000;

/// Every host calls the server in each of two steps. In the second they are so quick that they fill waves.
fn steps() -> [Vec<Flow>; 2] {
    let call = |seconds, number| connection(seconds, host(number), SERVER, 443);
    [
        (0..HOSTS).map(|number| call(f64::from(number) * 0.01, number)).collect(),
        (0..HOSTS).map(|number| call(300.0 + f64::from(number) * 0.0003, HOSTS - 1 - number)).collect(),
    ]
}

fn sights_until(seconds: f64, flows: impl IntoIterator<Item = Flow>) -> Vec<Sight> {
    let mut tenant = Tenant::new(Default::default());
    tenant.observe(flows);
    tenant.tick(second(seconds));
    tenant.sights.0
}

#[test]
fn each_host_is_swept_once_and_as_it_stood_when_its_step_ended() {
    let by_host = |sights: Vec<Sight>| {
        assert_eq!(sights.len(), HOSTS as usize);
        sights.into_iter().map(|sight| (sight.host, (sight.features, sight.edges))).collect::<BTreeMap<_, _>>()
    };
    let [first, next] = steps();
    let undisturbed = by_host(sights_until(330.0, first.clone()));
    assert_eq!(undisturbed.len(), HOSTS as usize);
    assert!(by_host(sights_until(330.0, [first, next].concat())) == undisturbed);
}

#[test]
fn a_notable_change_does_not_wait_for_the_sweep() {
    let [first, _] = steps();
    let upload = Flow { src_bytes: Count::new(900_000_000), ..connection(300.5, host(HOSTS), peer(0), 443) };
    let sights = sights_until(330.0, first.into_iter().chain([upload]));
    let place = sights.iter().position(|sight| sight.host == host(HOSTS)).unwrap();
    assert_eq!((sights[place].time, place, sights.len()), (upload.start, 1024, HOSTS as usize + 1));
    assert!(sights.iter().enumerate().all(|(index, sight)| sight.in_sweep == (index != place)));
}

#[test]
fn ticks_and_restarts_in_the_middle_of_a_sweep_change_nothing() {
    let flows = steps().concat();
    let mut tenant = Tenant::new(Default::default());
    for slice in flows.chunks(701) {
        tenant.tick(slice[0].end());
        tenant.observe(slice.iter().copied());
        tenant.restart();
    }
    for tenths in 5990..6100 {
        tenant.tick(second(f64::from(tenths) / 10.0));
    }
    assert_eq!(tenant.sights.0.len(), 2 * HOSTS as usize);
    assert!(tenant.sights.0 == sights_until(630.0, flows));
}
