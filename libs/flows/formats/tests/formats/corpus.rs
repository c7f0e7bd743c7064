//! Real devices' datagrams and real logs, from the directory that `SPOOR_CORPUS` names.
//!
//! Each real sample has a counterpart: a test that asserts the same of made-up data, and so runs everywhere.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use spoor_formats::{
    datagrams::{Arrival, Decoder, DecoderOptions},
    files::{FileOptions, Files, ReadError, Report},
};
use spoor_records::{Count, Flow, Time};

use crate::{exporters, files, logs, quirks};

/// Parts of the names of captures, and their counterpart. `=` marks a whole name.
const CAPTURE_COUNTERPARTS: &[(&str, fn())] = &[
    ("netflow5 netflow-5 netflow_v5", exporters::netflow_5_gives_each_record_with_the_rate_of_its_header),
    (
        "cisco-aci ubiquiti fortigate nprobe streamcore huawei-netstream layer2segmentid template-260 nbar-flowset cisco-1941 pan-os softflowd v9_example",
        exporters::netflow_9_packs_templates_and_records_into_padded_sets_among_fields_that_are_not_used,
    ),
    ("zero-filled", exporters::a_datagram_may_be_filled_up_with_zeros),
    ("varstring", exporters::netflow_9_may_have_a_field_of_variable_length),
    ("reduced-size h3c 0-length", quirks::integers_are_read_at_the_length_that_the_template_gives),
    ("reduced-size", quirks::data_waits_for_its_template_while_other_sets_are_decoded),
    (
        "options-template v9_options templates-only",
        exporters::netflow_9_options_give_a_rate_and_no_flow_whatever_their_scope,
    ),
    ("ipfix-options ipfix_options", exporters::ipfix_options_with_addresses_and_enterprise_fields_are_no_flows),
    ("macaddress nokia cisco-wlc", exporters::what_a_record_lacks_is_unknown_and_one_without_both_addresses_is_no_flow),
    ("barracuda asr1001", exporters::counters_are_deltas_or_else_the_initiators_or_else_totals),
    ("yaf ixia", exporters::a_biflow_has_reverse_counters_and_may_carry_structured_data),
    ("netscaler ixia vmware viptela ipfix_pen", quirks::enterprise_and_variable_length_fields_are_stepped_over),
    ("procera", exporters::of_two_pairs_of_addresses_the_first_that_is_not_zero_counts),
    ("ie150 openbsd ipfix_example issue_14370", exporters::every_unit_of_time_gives_the_same_span),
    ("=ipfix ipfix-mikrotik", quirks::ipfix_uptimes_use_the_boot_time_from_anywhere_or_are_flagged_as_estimates),
    ("ipfix-mikrotik", quirks::a_return_flow_through_nat_is_addressed_to_the_inside_host),
    ("=netflow-9-cisco-asa", exporters::an_older_firewall_gives_a_total_at_the_time_of_its_event),
    ("cisco-asa-2", quirks::a_firewalls_events_add_up_to_the_connection),
    ("openbsd macaddress", exporters::a_template_in_one_file_serves_the_others_in_any_order),
    ("__traffic", exporters::a_capture_on_ethernet_mixes_exporters_over_both_ip_versions_with_other_traffic),
    ("sampling", quirks::the_rate_comes_from_the_record_the_sampler_the_domain_the_exporter_or_the_settings),
    ("flow_sample issue_15918 lag_counters", exporters::sflow_finds_the_packet_behind_any_link_header_or_in_a_summary),
    (
        "counter discarded host_sample issue_15375 issue_18876 sflow_v5",
        exporters::sflow_counters_drops_and_frames_that_are_not_ip_are_no_flows,
    ),
];

/// The start and the end of a log's path, and its producer in [`logs::samples`].
const LOG_COUNTERPARTS: &[(&str, &str, &str)] = &[
    ("logs/argus", "", "argus"),
    ("logs/aws-azure-sekoia", ".log", "aws"),
    ("logs/aws-azure-sekoia", "nsg-v2.json", "azure-nsg-2"),
    ("logs/aws-azure-sekoia", "vnet-v4.json", "azure-vnet"),
    ("logs/aws-gcp-otel", "_log.log", "aws"),
    ("logs/aws-gcp-otel", "_ecs.log", "aws-custom"),
    ("logs/aws-gcp-otel", "_cw.json", "cloudwatch"),
    ("logs/aws-gcp-otel/vpc-flow-log", "json", "gcp"),
    ("logs/azure-nsg-v1", "", "azure-nsg-1"),
    ("logs/cicflowmeter", "", "cicflowmeter"),
    ("logs/goflow2", "", "goflow2"),
    ("logs/nfdump", ".csv", "nfdump-csv"),
    ("logs/nfdump", ".json", "nfdump-json"),
    ("logs/suricata", "", "suricata"),
    ("cases", "conn.log.zst", "zeek-tsv"),
    ("cases", "conn.log.zst", "zeek-json"),
    ("cases", "flows.csv.zst", "plain"),
];

fn capture_has_counterpart(capture: &str) -> bool {
    let mut parts = CAPTURE_COUNTERPARTS.iter().flat_map(|(parts, _)| parts.split(' '));
    parts.any(|part| capture.contains(part) || part.strip_prefix('=') == Some(capture))
}

fn log_has_counterpart(path: &Path) -> bool {
    let _counterpart_of_parquet = files::parquet_from_aws_gives_its_flows_past_rows_of_nulls;
    let path = path.strip_prefix(corpus("")).unwrap().to_str().unwrap();
    path.ends_with(".parquet")
        || LOG_COUNTERPARTS.iter().any(|(start, end, _)| path.starts_with(start) && path.ends_with(end))
}

#[test]
fn each_producer_that_is_named_as_a_counterpart_has_a_sample() {
    let samples = logs::samples();
    for (_, _, producer) in LOG_COUNTERPARTS {
        assert!(samples.iter().any(|(name, ..)| name == producer), "{producer}");
    }
}

fn corpus(part: &str) -> PathBuf {
    Path::new(&std::env::var_os("SPOOR_CORPUS").expect("set SPOOR_CORPUS to the directory of real samples")).join(part)
}

fn read(paths: &[PathBuf], as_sent: bool) -> Result<(Vec<Flow>, Report), ReadError> {
    let options = FileOptions { decoder: DecoderOptions { as_sent, ..Default::default() }, ..Default::default() };
    let mut flows = Vec::new();
    let report = Files::find(paths, options)?.read(|records| {
        flows.append(&mut records.flows);
        Ok::<_, ReadError>(())
    })?;
    Ok((flows, report))
}

/// The rows of `expected.tsv`, each with its files.
fn captures(directory: &Path) -> Vec<(HashMap<String, String>, Vec<PathBuf>)> {
    let table = std::fs::read_to_string(directory.join("expected.tsv")).unwrap();
    let mut lines = table.lines().map(|line| line.split('\t').map(str::to_owned));
    let header = lines.next().unwrap();
    let rows = lines.map(|cells| header.clone().zip(cells).collect::<HashMap<_, _>>());
    rows.map(|row| {
        let files = row["files"].split(',').map(|file| directory.join(&row["source"]).join(file)).collect();
        (row, files)
    })
    .collect()
}

fn total(flows: &[Flow], counter: fn(&Flow) -> Count) -> Option<u64> {
    flows.iter().filter_map(|flow| counter(flow).get()).reduce(|sum, count| sum + count)
}

#[test]
#[ignore = "needs SPOOR_CORPUS; run by make test-corpus"]
fn captures_decode_as_tshark_reads_them() {
    let directory = corpus("exporters");
    let captures = captures(&directory);
    let mut differences = Vec::new();
    for (row, files) in &captures {
        if !capture_has_counterpart(&row["capture"]) {
            differences.push(format!("{} has no counterpart", row["capture"]));
        }
        let (mut flows, _) = read(files, true).unwrap();
        if row["protocol"] == "sflow5" && row["datagrams"] == "1" {
            // tshark was given each of these files as one datagram. One holds a second, which Spoor reads too.
            let mut first_datagram = Vec::new();
            let arrival = Arrival { from: ([192, 0, 2, 1], 6343).into(), time: Time(0), site: None };
            Decoder::default().decode(&std::fs::read(&files[0]).unwrap(), arrival, &mut first_datagram);
            flows.truncate(first_datagram.len());
        }
        let text = |value: Option<u64>| value.map(|value| value.to_string());
        let first = flows.first();
        for (column, found) in [
            ("flows", Some(flows.len().to_string())),
            ("bytes", text(total(&flows, |flow| flow.src_bytes))),
            ("packets", text(total(&flows, |flow| flow.src_packets))),
            ("rev_bytes", text(total(&flows, |flow| flow.dst_bytes))),
            ("rev_packets", text(total(&flows, |flow| flow.dst_packets))),
            ("first_src", first.map(|flow| flow.src_ip.to_string())),
            ("first_dst", first.map(|flow| flow.dst_ip.to_string())),
            ("first_sport", text(first.and_then(|flow| flow.src_port).map(u64::from))),
            ("first_dport", text(first.and_then(|flow| flow.dst_port).map(u64::from))),
            ("first_proto", first.map(|flow| flow.proto.to_string())),
        ] {
            if found.as_deref().unwrap_or("-") != row[column] {
                differences.push(format!("{} {column}: {found:?}, not {}", row["capture"], row[column]));
            }
        }
    }
    assert!(!captures.is_empty() && differences.is_empty(), "{differences:#?}");
}

#[test]
#[ignore = "needs SPOOR_CORPUS; run by make test-corpus"]
fn every_log_is_read_without_a_bad_line() {
    for part in ["logs", "cases"] {
        let files = walkdir::WalkDir::new(corpus(part)).into_iter().map(|entry| entry.unwrap().into_path());
        let is_log = |path: &PathBuf| {
            let name = path.file_name().unwrap().to_string_lossy();
            path.is_file() && !name.starts_with("LICENSE") && name != "truth.json"
        };
        let logs: Vec<_> = files.filter(is_log).collect();
        assert!(!logs.is_empty());
        for path in logs {
            assert!(log_has_counterpart(&path), "{path:?} has no counterpart");
            let (flows, report) = read(std::slice::from_ref(&path), true).unwrap();
            let declares_no_data = || std::fs::read_to_string(&path).is_ok_and(|text| text.contains("NODATA"));
            assert!((!flows.is_empty() && report.warnings.is_empty()) || declares_no_data(), "{path:?}: {report:?}");
        }
    }
}

#[test]
#[ignore = "needs SPOOR_CORPUS; run by make test-corpus"]
fn times_agree_with_nfdump_on_the_same_datagrams() {
    let _counterpart = exporters::nfdump_and_the_datagram_that_it_read_give_the_same_flow;
    let (exporters, logs) = (corpus("exporters"), corpus("logs"));
    for (capture, log) in [("netflow5-mikrotik", "mikrotik-v5.json"), ("netflow-9-softflowd", "softflowd-v9.json")] {
        let files = captures(&exporters).into_iter().find(|(row, _)| row["capture"] == capture).unwrap().1;
        let spans = |files: &[PathBuf]| -> Vec<_> {
            read(files, true)
                .unwrap()
                .0
                .iter()
                .map(|flow| (flow.src_ip, flow.start.0 / 1000, flow.duration_micros))
                .collect()
        };
        assert_eq!(spans(&files), spans(&[logs.join("nfdump").join(log)]), "{capture}");
    }
}

#[test]
#[ignore = "needs SPOOR_CORPUS; run by make test-corpus"]
fn real_translations_and_firewall_events_are_resolved() {
    let directory = corpus("exporters");
    let both_ways = |capture: &str| {
        let files = captures(&directory).into_iter().find(|(row, _)| row["capture"] == capture).unwrap().1;
        [true, false].map(|as_sent| read(&files, as_sent).unwrap().0)
    };
    let answered = |flows: Vec<Flow>| {
        let mirrors = |one: &Flow, other: &Flow| {
            (one.src_ip, one.dst_ip, one.src_port) == (other.dst_ip, other.src_ip, other.dst_port)
        };
        flows.iter().filter(|one| flows.iter().any(|other| mirrors(one, other))).count()
    };
    let [as_sent, inside] = both_ways("ipfix-mikrotik-routeros-6-39-2").map(answered);
    assert!(inside > as_sent, "{inside} halves pair up, and {as_sent} did before");

    let [events, joined] = both_ways("netflow-9-cisco-asa-2");
    let mut connections: Vec<_> =
        events.iter().filter_map(|flow| Some((flow.src_port, flow.dst_bytes.get()?))).collect();
    connections.sort_unstable();
    connections.dedup();
    assert_eq!(total(&joined, |flow| flow.dst_bytes), Some(connections.iter().map(|(_, bytes)| bytes).sum()));
    assert!(joined.len() < events.len());
}
