//! What real exporters do that the specifications do not prepare one for.

use spoor_formats::datagrams::{DecoderOptions, MAX_EXPORTERS};
use spoor_records::{Count, Flow, Orientation, Time};

use crate::build::*;

fn bytes(flows: Vec<Flow>) -> Vec<u64> {
    flows.iter().map(|flow| flow.src_bytes.get().unwrap()).collect()
}

fn millis(seconds: i64) -> u64 {
    at(seconds).0 as u64 / 1000
}

/// Two layouts of one length, so that the wrong one decodes without complaint.
fn layouts() -> [Vec<Field>; 2] {
    [record(&[(1, 4, 100), (2, 4, 1)]), record(&[(2, 4, 2), (1, 4, 200)])]
}

#[test]
pub fn data_waits_for_its_template_while_other_sets_are_decoded() {
    let (mut collector, [one, other]) = (Collector::new(), layouts());
    assert_eq!(bytes(collector.take(&ipfix(0, &[data(256, &one), template(257, &other), data(257, &other)]))), [200]);
    assert_eq!((collector.health().missing_templates, collector.health().waiting_sets), (vec![256], 1));
    assert_eq!(bytes(collector.take(&ipfix(0, &[template(256, &one), data(258, &one)]))), [100]);
    collector.0.expire(at(3600));
    assert_eq!((collector.health().expired_sets, collector.health().waiting_sets), (1, 0));
    assert_eq!(collector.take(&ipfix(0, &[template(258, &one)])), []);
}

#[test]
fn saved_templates_and_rates_serve_a_new_decoder_without_an_echo() {
    let (mut old, mut new, [one, _]) = (Collector::new(), Collector::new(), layouts());
    let rate = [(149, 4, 0), (34, 4, 64)];
    old.take(&ipfix(0, &[template(256, &one), options_template(257, &rate), data(257, &rate)]));
    let saved = serde_json::to_vec(&old.0.save(false)[0]).unwrap();
    new.take(&ipfix(0, &[data(256, &one)]));
    let mut released = Vec::new();
    new.0.restore(&serde_json::from_slice(&saved).unwrap(), at(0), &mut released);
    assert_eq!((released[0].sampling_rate, bytes(released)), (Some(64), vec![100]));
    assert_eq!((old.0.save(false), new.0.save(false)), (vec![], vec![]));
}

#[test]
fn one_id_means_different_things_by_address_domain_version_and_port() {
    let [one, other] = layouts();
    for (from, domain, version_9) in [
        ("192.0.2.8:5000", 0, false),
        ("192.0.2.9:5000", 1, false),
        ("192.0.2.9:5000", 0, true),
        ("192.0.2.9:5001", 0, false),
    ] {
        let mut collector = Collector::new();
        let message = |set| if version_9 { v9(0, 0, &[set]) } else { ipfix(domain, &[set]) };
        collector.take(&ipfix(0, &[template(256, &one)]));
        collector.from(from, &message(if version_9 { v9_template(256, &other) } else { template(256, &other) }));
        assert_eq!(bytes(collector.take(&ipfix(0, &[data(256, &one)]))), [100]);
        assert_eq!(bytes(collector.from(from, &message(data(256, &other)))), [200]);
    }
}

#[test]
fn a_new_port_uses_the_layout_that_known_ports_agree_on() {
    let (mut collector, [one, other]) = (Collector::new(), layouts());
    for port in 1..20_000 {
        collector.from(&format!("192.0.2.9:{port}"), &ipfix(0, &[template(256, &one)]));
    }
    assert_eq!(bytes(collector.from("192.0.2.9:60000", &ipfix(0, &[data(256, &one)]))), [100]);
    assert_eq!((collector.health().refused_templates, collector.health().conflicting_templates), (0, 0));
    collector.from("192.0.2.9:60001", &ipfix(0, &[template(256, &other)]));
    assert_eq!(collector.from("192.0.2.9:60002", &ipfix(0, &[data(256, &one)])), []);
    assert_eq!(collector.health().conflicting_templates, 1);
}

#[test]
fn the_last_definition_wins_even_between_options_and_data() {
    let (mut collector, [one, other]) = (Collector::new(), layouts());
    let sets = [
        template(256, &one),
        data(256, &one),
        options_template(256, &one),
        data(256, &one),
        template(256, &other),
        data(256, &other),
    ];
    assert_eq!(bytes(collector.take(&ipfix(0, &sets))), [100, 200]);
}

#[test]
pub fn enterprise_and_variable_length_fields_are_stepped_over() {
    let fields = shorts(&[256, 5, 0x8001, 4, 0, 9, 8, 4, 96, 65_535, 12, 4, 1, 2]);
    let short = [words(&[999, A as u32]), vec![2, b'h', b'i'], words(&[B as u32]), shorts(&[7])].concat();
    let long = [words(&[999, A as u32]), vec![255, 1, 0], vec![b'x'; 256], words(&[B as u32]), shorts(&[8])].concat();
    let flows = Collector::new().take(&ipfix(0, &[set(2, &fields), set(256, &[short, long, vec![0; 3]].concat())]));
    assert!(flows.iter().all(|flow| flow.dst_ip == ip(B)));
    assert_eq!(bytes(flows), [7, 8]);
    let plain = record(&[(33_002, 2, 0), (1, 4, 9)]);
    assert_eq!(bytes(Collector::new().take(&v9(0, 0, &[v9_template(256, &plain), data(256, &plain)]))), [9]);
}

#[test]
pub fn integers_are_read_at_the_length_that_the_template_gives() {
    for length in 1..=8 {
        let value = u64::MAX >> (65 - 8 * length);
        assert_eq!(Collector::new().one(&[(43, 0, 0), (2, 12, 1), (1, length, value)]).src_bytes, Count::new(value));
    }
    let wide = record(&[(22, 8, 4000), (21, 8, 5000)]);
    assert_eq!(Collector::new().take(&v9(9000, 0, &[v9_template(256, &wide), data(256, &wide)]))[0].start, at(-5));
}

#[test]
pub fn the_rate_comes_from_the_record_the_sampler_the_domain_the_exporter_or_the_settings() {
    let options = |domain, fields: &[Field]| ipfix(domain, &[options_template(400, fields), data(400, fields)]);
    assert_eq!(Collector::new().one(&[]).sampling_rate, None);
    let sampling_rates = vec![("0.0.0.0/0".parse().unwrap(), 4), ("192.0.2.0/24".parse().unwrap(), 5)];
    let mut collector = Collector::with(DecoderOptions { sampling_rates, ..Default::default() });
    assert_eq!(collector.one(&[(48, 1, 1)]).sampling_rate, Some(5));
    collector.take(&options(77, &[(149, 4, 0), (34, 4, 10)]));
    assert_eq!(collector.one(&[(48, 1, 1)]).sampling_rate, Some(10));
    collector.take(&options(0, &[(149, 4, 0), (305, 4, 1), (306, 4, 99)]));
    collector.take(&options(77, &[(48, 1, 1), (50, 4, 2000)]));
    collector.take(&options(77, &[(302, 4, 2), (305, 4, 1), (309, 4, 1), (310, 4, 4000)]));
    let rates = [3, 1, 2].map(|sampler| collector.one(&[(48, 1, sampler), (1, 4, 60)]));
    assert_eq!(
        rates.map(|flow| (flow.sampling_rate.unwrap(), flow.src_bytes.get().unwrap())),
        [(100, 60), (2000, 60), (4000, 60)]
    );
    assert_eq!(collector.one(&[(48, 1, 1), (34, 4, 7)]).sampling_rate, Some(7));
    assert_eq!(collector.take(&v5(0, 0, 0, 0))[0].sampling_rate, Some(100));
}

#[test]
pub fn a_firewalls_events_add_up_to_the_connection() {
    let event = |id, kind, end, sent| {
        let times = [(152, 8, millis(-200)), (323, 8, millis(end))];
        let fields = record(
            &[
                &[(148, 4, id), (233, 1, kind), (33_002, 2, 0), (231, 4, sent), (232, 4, 2 * sent), (226, 4, 9)],
                &times[..],
            ]
            .concat(),
        );
        v9(0, 0, &[v9_template(256, &fields), data(256, &fields)])
    };
    for last_two in [[event(1, 5, 0, 30), event(1, 2, 0, 100)], [event(1, 2, 0, 100), event(1, 5, 0, 30)]] {
        let mut collector = Collector::new();
        let events = [&[event(1, 5, -140, 70)], &last_two[..], &[event(0, 3, 0, 0), event(0, 3, 0, 0)]].concat();
        let flows: Vec<Flow> = events.iter().flat_map(|event| collector.take(event)).collect();
        let slice = Flow {
            src_bytes: Count::new(30),
            dst_bytes: Count::new(60),
            src_packets: Count::UNKNOWN,
            dst_ip: ip(B),
            ..flows[1]
        };
        assert_eq!(
            (flows[1], slice.start, slice.end(), slice.orientation),
            (slice, at(-140), at(0), Orientation::SourceIsClient)
        );
        assert_eq!(bytes(flows), [70, 30, 0, 0]);
    }
}

#[test]
fn uptime_wraps_and_an_end_before_the_start_is_clamped() {
    let mut collector = Collector::new();
    let wrapped = collector.take(&v5(1000, 0, u32::MAX - 1999, 0))[0];
    assert_eq!((wrapped.start, wrapped.end()), (at(-3), at(-1)));
    let backwards = collector.take(&v5(9000, 1, 5000, 4000))[0];
    assert_eq!(
        (backwards.start, backwards.duration_micros, collector.health().clamped_times),
        (at(-4), Count::new(0), 1)
    );
}

#[test]
pub fn ipfix_uptimes_use_the_boot_time_from_anywhere_or_are_flagged_as_estimates() {
    let (mut collector, times) = (Collector::new(), [(22, 4, 10_000), (21, 4, 12_000)]);
    let span = |flow: Flow| (flow.start, flow.end());
    assert_eq!(span(collector.one(&times)), (at(-2), at(0)));
    assert_eq!(span(collector.one(&[times[0], times[1], (160, 8, millis(-100))])), (at(-90), at(-88)));
    let boot = [(143, 4, 1), (160, 8, millis(-50))];
    collector.take(&ipfix(0, &[options_template(400, &boot), data(400, &boot)]));
    assert_eq!(span(collector.one(&times)), (at(-40), at(-38)));
    assert_eq!(collector.health().estimated_times, 1);
}

#[test]
fn a_wrong_clock_is_corrected_steadily_and_only_when_live() {
    let times = [(152, 8, millis(-10)), (153, 8, millis(-4))];
    let mut live = Collector::with(DecoderOptions { correct_clocks: true, ..Default::default() });
    live.1 = at(-6 * 3600);
    assert_eq!(live.one(&times).end(), live.1.plus_seconds(-4));
    assert_eq!(live.health().clock_skew_seconds, Some(21_600.0));
    live.1.0 += 900_000;
    assert_eq!(live.one(&times).end(), at(-6 * 3600 - 4), "delay on the way must not move flows");
    assert!(live.one(&[(152, 8, millis(86_400))]).end() < live.1.plus_seconds(10));
    let mut from_file = Collector(Default::default(), Time(0));
    assert_eq!(from_file.one(&times).end(), at(-4));
}

#[test]
fn gaps_are_counted_in_each_protocols_own_unit() {
    let two = [described(256, &[]), data(256, &record(&[]))];
    for (datagrams, missed) in [
        ([7, 8, 12].map(|sequence| v5(0, sequence, 0, 0)), 3),
        ([u32::MAX, 0, 2].map(|sequence| v9(0, sequence, &[])), 1),
        ([0, 2, 10].map(|sequence| ipfix_numbered(0, sequence, &two)), 6),
        ([1, 3, 2].map(|sequence| v9(0, sequence, &[])), 0),
    ] {
        let mut collector = Collector::new();
        datagrams.iter().for_each(|datagram| drop(collector.take(datagram)));
        assert_eq!((collector.health().sequence_gaps, collector.health().sequence_missed), (1, missed));
    }
}

#[test]
fn exporters_and_directions_are_different_sensors() {
    let mut collector = Collector::new();
    let [ingress, egress, again] = [0, 1, 0].map(|direction| collector.one(&[(61, 1, direction)]).sensor);
    let elsewhere = collector.from("192.0.2.8:5000", &ipfix(0, &[described(256, &[])]))[0].sensor;
    assert!(ingress == again && ingress != 0 && ingress != egress && ingress != elsewhere);
}

#[test]
fn a_stated_initiator_is_kept() {
    let biflow = |direction| {
        let template = set(2, &shorts(&[256, 5, 8, 4, 12, 4, 1, 1, 0x8001, 1, 0, 29_305, 239, 1]));
        let flow = Collector::new()
            .take(&ipfix(0, &[template, data(256, &record(&[(1, 1, 5), (1, 1, 6), (239, 1, direction)]))]))[0];
        (flow.orientation, flow.src_ip, flow.src_bytes.get().unwrap())
    };
    assert_eq!(
        [0, 1, 2].map(biflow),
        [
            (Orientation::TwoWay, ip(A), 5),
            (Orientation::SourceIsClient, ip(A), 5),
            (Orientation::SourceIsClient, ip(B), 6)
        ]
    );
    assert_eq!(Collector::new().one(&[(239, 1, 1), (1, 4, 5)]).orientation, Orientation::OneWay);
}

#[test]
pub fn a_return_flow_through_nat_is_addressed_to_the_inside_host() {
    let translated = [(11, 2, 61_000), (225, 4, 1), (226, 4, 0x0a00_0007), (228, 2, 40_000)];
    let inside = Collector::new().one(&translated);
    assert_eq!((inside.src_ip, inside.dst_ip, inside.dst_port), (ip(A), ip(0x0a00_0007), Some(40_000)));
    assert_eq!(Collector::new().one(&[(226, 4, 0)]).dst_ip, ip(B));
    assert_eq!(Collector::with(DecoderOptions { as_sent: true, ..Default::default() }).one(&translated).dst_ip, ip(B));
}

#[test]
fn sampled_packets_count_in_sflow_and_in_ipfix() {
    let (mut collector, frame) = (Collector::new(), sampled_frame());
    let section = [shorts(&[82, 512]), vec![frame.len() as u8], frame].concat();
    let in_ipfix = ipfix(0, &[template(256, &[(312, 2, 0), (34, 2, 0), (315, 65_535, 0)]), set(256, &section)]);
    for datagram in [sflow(false), sflow(true), in_ipfix] {
        let flow = collector.take(&datagram)[0];
        assert_eq!(
            (flow.src_ip, flow.dst_ip, flow.proto, flow.dst_port, flow.tcp_flags),
            (ip(A), ip(B), 6, Some(443), Some(2))
        );
        assert_eq!(
            (flow.start, flow.src_bytes, flow.src_packets, flow.sampling_rate),
            (at(0), Count::new(82), Count::new(1), Some(512))
        );
    }
    assert_eq!(collector.health().malformed_datagrams, 0);
}

#[test]
fn floods_are_refused_and_counted_and_spare_the_exporters_already_known() {
    let (mut collector, [one, _]) = (Collector::new(), layouts());
    collector.take(&ipfix(0, &[template(256, &one)]));
    for id in 256..20_000 {
        collector.from("192.0.2.10:1", &ipfix(0, &[template(id, &one), set(30_000, &[0; 1200])]));
    }
    let flooder = collector.0.health().remove(1);
    assert!(flooder.refused_templates > 10_000 && flooder.expired_sets > 5000, "{flooder:?}");
    for address in 0..MAX_EXPORTERS as u64 {
        collector.from(&format!("{}:1", ip(address)), &v5(0, 0, 0, 0));
    }
    assert_eq!(collector.0.totals().refused, 2);
    assert_eq!(bytes(collector.take(&ipfix(0, &[data(256, &one), described(257, &[(1, 1, 9)])]))), [100, 9]);
}
