//! What each log says about which end of a flow is local.

use spoor_formats::{Output, Records, logs};
use spoor_records::FlowBatch;

/// Whether the source and the destination of the log's one flow are marked, once that has been through a batch.
fn marks(log: &str) -> (bool, bool) {
    let mut all = Records::default();
    let mut collect = |records: &mut Records| {
        all.append(records);
        std::ops::ControlFlow::Continue(())
    };
    let mut output = Output::new(&mut collect);
    logs::read(log.as_bytes(), &logs::LogOptions::default(), &mut output).unwrap();
    output.finish().unwrap();
    let [flow] = FlowBatch::decode(FlowBatch::from_iter(&all.flows).as_bytes()).unwrap().try_into().unwrap();
    assert_eq!(flow, all.flows[0]);
    (flow.src_local, flow.dst_local)
}

#[test]
fn zeek_marks_each_end() {
    let log = |source: &str, local: &str| {
        let fields = "ts\tid.orig_h\tid.resp_h\tproto\tconn_state\tlocal_orig\tlocal_resp";
        marks(&format!("#separator \\x09\n#fields\t{fields}\n1704067200\t{source}\t192.0.2.1\ttcp\tSF\t{local}\n"))
    };
    assert_eq!(log("198.51.100.1", "T\tF"), (true, false));
    assert_eq!(log("198.51.100.1", "-\t-"), (false, false));
    assert_eq!(log("10.0.0.1", "T\tT"), (false, true));
}

#[test]
fn aws_marks_its_interface_but_not_what_that_passes_on() {
    let log = |interface: &str, packet_source: &str, direction: &str| {
        marks(&format!(
            "interface-id srcaddr dstaddr pkt-srcaddr protocol start flow-direction log-status\n\
             {interface} 2001:db8::1 2001:db8:f::1 {packet_source} 6 1704067200 {direction} OK\n"
        ))
    };
    assert_eq!(log("eni-1", "2001:db8::1", "egress"), (true, false));
    assert_eq!(log("eni-1", "2001:db8::1", "ingress"), (false, true));
    assert_eq!(log("eni-1", "2001:db8:e::1", "egress"), (false, false));
    assert_eq!(log("-", "2001:db8::1", "egress"), (false, false));
}

#[test]
fn azure_and_gcp_mark_the_observer_unless_it_may_be_a_gateway() {
    let azure = |source: &str, direction: &str| {
        let tuple = format!("1704067200,{source},192.0.2.1,40000,443,T,{direction},A");
        marks(&format!(
            r#"{{"records": [{{"properties": {{"flows": [{{"flows": [{{"flowTuples": ["{tuple}"]}}]}}]}}}}]}}"#
        ))
    };
    let gcp = |source: &str, reporter: &str| {
        let connection = format!(r#"{{"src_ip": "{source}", "dest_ip": "192.0.2.1", "protocol": 6}}"#);
        marks(&format!(
            r#"{{"jsonPayload": {{"start_time": "2024-01-01T00:00:00Z", "reporter": "{reporter}", "connection": {connection}}}}}"#
        ))
    };
    assert_eq!([azure("198.51.100.1", "O"), gcp("198.51.100.1", "SRC")], [(true, false); 2]);
    assert_eq!([azure("198.51.100.1", "I"), gcp("198.51.100.1", "DEST")], [(false, true); 2]);
    assert_eq!([azure("10.0.0.1", "I"), gcp("10.0.0.1", "DEST")], [(false, false); 2]);
}
