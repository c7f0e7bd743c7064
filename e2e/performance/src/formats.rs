//! Reading each input format. The rows have the fields that their producers write by default.

use std::{fs, io::Write, sync::Arc};

use parquet::{
    data_type::{ByteArrayType, Int64Type},
    file::writer::SerializedFileWriter,
    schema::parser::parse_message_type,
};
use spoor_formats::files::{Files, ReadError};
use spoor_records::{Count, Flow, Time};

use crate::{
    captures::{pcap, pcapng},
    exports::{Export, flows, sflow},
    output::row,
    usage::{median_milliseconds, millions_per_second, run, spoor},
};

const LARGE: usize = 150_000;

/// A name, what comes before the rows, and a row in which `$word$` stands for a value.
type Text = (&'static str, &'static str, &'static str);

const CSV: Text = (
    "Plain CSV",
    "start,duration,proto,src_ip,src_port,dst_ip,dst_port,src_bytes,dst_bytes,src_packets,dst_packets,sampling_rate\n",
    "$iso$,$duration$,$proto$,$src$,$sport$,$dst$,$dport$,$sent$,$received$,$out$,$back$,",
);

const TEXTS: [Text; 12] = [
    CSV,
    (
        "Plain JSON lines",
        "",
        r#"{"start":"$iso$","duration":$duration$,"proto":$number$,"src_ip":"$src$","src_port":$sport$,"dst_ip":"$dst$","dst_port":$dport$,"src_bytes":$sent$,"dst_bytes":$received$,"src_packets":$out$,"dst_packets":$back$,"sampling_rate":null}"#,
    ),
    (
        "Zeek TSV",
        "#fields\tts\tuid\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p\tproto\tservice\tduration\torig_bytes\tresp_bytes\t\
         conn_state\tlocal_orig\tlocal_resp\tmissed_bytes\thistory\torig_pkts\torig_ip_bytes\tresp_pkts\tresp_ip_bytes\t\
         tunnel_parents\n",
        "$epoch$\tC$id$\t$src$\t$sport$\t$dst$\t$dport$\t$proto$\tssl\t$duration$\t$sent$\t$received$\tSF\tT\tF\t0\t\
         ShADadfF\t$out$\t$sent$\t$back$\t$received$\t-",
    ),
    (
        "Zeek JSON",
        "",
        r#"{"ts":$epoch$,"uid":"C$id$","id.orig_h":"$src$","id.orig_p":$sport$,"id.resp_h":"$dst$","id.resp_p":$dport$,"proto":"$proto$","service":"ssl","duration":$duration$,"orig_bytes":$sent$,"resp_bytes":$received$,"conn_state":"SF","local_orig":true,"local_resp":false,"missed_bytes":0,"history":"ShADadfF","orig_pkts":$out$,"orig_ip_bytes":$sent$,"resp_pkts":$back$,"resp_ip_bytes":$received$}"#,
    ),
    (
        "Suricata eve",
        "",
        r#"{"timestamp":"$end$","flow_id":$id$,"in_iface":"eth0","event_type":"flow","src_ip":"$src$","src_port":$sport$,"dest_ip":"$dst$","dest_port":$dport$,"proto":"$proto$","app_proto":"tls","flow":{"pkts_toserver":$out$,"pkts_toclient":$back$,"bytes_toserver":$sent$,"bytes_toclient":$received$,"start":"$iso$","end":"$end$","age":1,"state":"closed","reason":"timeout","alerted":false},"tcp":{"tcp_flags":"1b","tcp_flags_ts":"1b","tcp_flags_tc":"1b","syn":true,"fin":true,"psh":true,"ack":true,"state":"closed"}}"#,
    ),
    (
        "nfdump CSV",
        "ts,te,td,sa,da,sp,dp,pr,flg,fwd,stos,ipkt,ibyt,opkt,obyt,in,out,sas,das,smk,dmk,dtos,dir,nh,nhb\n",
        "$local$,$local$,$duration$,$src$,$dst$,$sport$,$dport$,$proto$,...AP.SF,0,0,$out$,$sent$,0,0,3,7,0,0,24,16,0,0,\
         0.0.0.0,0.0.0.0",
    ),
    (
        "nfdump JSON",
        "",
        "{\n\t\"type\" : \"FLOW\",\n\t\"sampled\" : 0,\n\t\"export_sysid\" : 1,\n\t\"first\" : \"$iso$\",\n\t\"last\" : \"$end$\",\n\t\
         \"in_packets\" : $out$,\n\t\"in_bytes\" : $sent$,\n\t\"proto\" : $number$,\n\t\"tcp_flags\" : \"...AP.SF\",\n\t\
         \"src_port\" : $sport$,\n\t\"dst_port\" : $dport$,\n\t\"src_tos\" : 0,\n\t\"src4_addr\" : \"$src$\",\n\t\
         \"dst4_addr\" : \"$dst$\",\n\t\"label\" : \"<none>\"\n},",
    ),
    (
        "goflow2 JSON",
        "",
        r#"{"type":"IPFIX","time_received_ns":$id$000,"sequence_num":7,"sampling_rate":0,"sampler_address":"192.0.2.1","time_flow_start_ns":$id$000,"time_flow_end_ns":$id$000,"bytes":$sent$,"packets":$out$,"src_addr":"$src$","dst_addr":"$dst$","etype":"IPv4","proto":"$proto$","src_port":$sport$,"dst_port":$dport$,"in_if":3,"out_if":7,"src_mac":"00:00:00:00:00:00","dst_mac":"00:00:00:00:00:00","ip_tos":0,"tcp_flags":27,"src_as":0,"dst_as":0,"next_hop":"","as_path":[]}"#,
    ),
    (
        "Argus",
        "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,sTos,dTos,TotPkts,TotBytes,SrcBytes\n",
        "$local$,$duration$,$proto$,$src$,$sport$,   ->,$dst$,$dport$,FSPA_FSPA,0,0,$out$,$sent$,40",
    ),
    (
        "CICFlowMeter",
        "Flow ID,Src IP,Src Port,Dst IP,Dst Port,Protocol,Timestamp,Flow Duration,Total Fwd Packet,Total Bwd packets,\
         Total Length of Fwd Packet,Total Length of Bwd Packet,Label\n",
        "$src$-$dst$-$sport$-$dport$,$src$,$sport$,$dst$,$dport$,$number$,$local$,$sent$,$out$,$back$,$sent$.0,$received$.0,No",
    ),
    (
        "AWS text",
        "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end action log-status\n",
        "2 111122223333 eni-0a1b2c3d4e5f $src$ $dst$ $sport$ $dport$ $number$ $out$ $sent$ $second$ $second$ ACCEPT OK",
    ),
    (
        "GCP VPC",
        "",
        r#"{"insertId":"$id$","jsonPayload":{"bytes_sent":"$sent$","connection":{"dest_ip":"$dst$","dest_port":$dport$,"protocol":$number$,"src_ip":"$src$","src_port":$sport$},"end_time":"$end$","packets_sent":"$out$","reporter":"SRC","src_vpc":{"project_id":"p","subnetwork_name":"default","vpc_name":"default"},"start_time":"$iso$"},"logName":"projects/p/logs/compute.googleapis.com%2Fvpc_flows","timestamp":"$end$"}"#,
    ),
];

/// What comes before, for each of and after a hundred flows that share an envelope.
const ENVELOPES: [(&str, [&str; 3]); 2] = [
    (
        "AWS CloudWatch",
        [
            r#"{"messageType":"DATA_MESSAGE","logGroup":"flows","logEvents":["#,
            r#"{"id":"$id$","timestamp":$second$000,"message":"2 111122223333 eni-0a1b2c3d4e5f $src$ $dst$ $sport$ $dport$ $number$ $out$ $sent$ $second$ $second$ ACCEPT OK"}"#,
            "]}",
        ],
    ),
    (
        "Azure VNet",
        [
            r#"{"time":"2024-01-01T00:00:00Z","flowLogVersion":4,"flowRecords":{"flows":[{"aclID":"a","flowGroups":[{"rule":"Allow","flowTuples":["#,
            r#""$second$000,$src$,$dst$,$sport$,$dport$,$number$,O,E,NX,$out$,$sent$,$back$,$received$""#,
            "]}]}]}}",
        ],
    ),
];

fn value(flow: &Flow, name: &str) -> String {
    let count = |count: Count| count.get().unwrap().to_string();
    match name {
        "iso" => flow.start.to_string(),
        "end" => flow.end().to_string(),
        "local" => flow.start.whole_seconds().to_string().replace('T', " ").replace('Z', ""),
        "epoch" => format!("{:.6}", flow.start.seconds()),
        "second" => (flow.start.0 / Time::MICROS_PER_SECOND).to_string(),
        "id" => flow.start.0.to_string(),
        "duration" => format!("{:.6}", flow.end().seconds() - flow.start.seconds()),
        "proto" => if flow.proto == 6 { "tcp" } else { "udp" }.to_owned(),
        "number" => flow.proto.to_string(),
        "src" => flow.src_ip.to_string(),
        "dst" => flow.dst_ip.to_string(),
        "sport" => flow.src_port.unwrap().to_string(),
        "dport" => flow.dst_port.unwrap().to_string(),
        "sent" => count(flow.src_bytes),
        "received" => count(flow.dst_bytes),
        "out" => count(flow.src_packets),
        "back" => count(flow.dst_packets),
        other => panic!("no value is called {other}"),
    }
}

fn text((_, head, pattern): Text, rows: usize) -> Vec<u8> {
    let mut text = head.to_owned();
    for flow in flows(rows) {
        for (index, part) in pattern.split('$').enumerate() {
            if index % 2 == 0 { text += part } else { text += &value(&flow, part) }
        }
        text.push('\n');
    }
    text.into_bytes()
}

fn enveloped([before, item, after]: [&'static str; 3], rows: usize) -> Vec<u8> {
    let items = String::from_utf8(text(("", "", item), rows)).unwrap();
    let envelope = |items: &[&str]| format!("{before}{}{after}\n", items.join(","));
    Vec::from_iter(items.lines()).chunks(100).map(envelope).collect::<String>().into_bytes()
}

fn gzip(rows: usize) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(&text(CSV, rows)).and_then(|()| encoder.finish()).unwrap()
}

fn parquet(rows: usize) -> Vec<u8> {
    let words = [("srcaddr", "src"), ("dstaddr", "dst")];
    let numbers = [("srcport", "sport"), ("dstport", "dport"), ("protocol", "number"), ("packets", "out")];
    let numbers = [numbers.as_slice(), &[("bytes", "sent"), ("start", "second"), ("end", "second")]].concat();
    let columns: String = (words.iter().map(|(name, _)| format!("required binary {name} (UTF8);")))
        .chain(numbers.iter().map(|(name, _)| format!("required int64 {name};")))
        .collect();
    let schema = Arc::new(parse_message_type(&format!("message log {{ {columns} }}")).unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for (index, (_, name)) in words.iter().chain(&numbers).enumerate() {
        let (mut column, values) = (group.next_column().unwrap().unwrap(), flows(rows).map(|flow| value(&flow, name)));
        let written = if index < words.len() {
            let values: Vec<_> = values.map(|word| word.into_bytes().into()).collect();
            column.typed::<ByteArrayType>().write_batch(&values, None, None)
        } else {
            let values: Vec<_> = values.map(|number| number.parse().unwrap()).collect();
            column.typed::<Int64Type>().write_batch(&values, None, None)
        };
        written.and_then(|_| column.close()).unwrap();
    }
    group.close().unwrap();
    file.into_inner().unwrap()
}

fn measure(name: &str, write: impl Fn(usize) -> Vec<u8>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, write(10)).unwrap();
    let small = median_milliseconds(|| run(spoor(&["flows"]).arg(file.path())).seconds);
    fs::write(&file, write(LARGE)).unwrap();
    let rate = millions_per_second(|| {
        let report = Files::find(&[&file], Default::default()).unwrap().read(|_| Ok::<_, ReadError>(())).unwrap();
        assert_eq!((report.flows, report.warnings), (LARGE as u64, Vec::new()), "{name}");
        LARGE
    });
    row(&[name, &small, &format!("{rate:.1}")]);
}

pub fn read_each() {
    TEXTS.into_iter().for_each(|format| measure(format.0, |rows| text(format, rows)));
    ENVELOPES.into_iter().for_each(|(name, parts)| measure(name, |rows| enveloped(parts, rows)));
    measure("AWS Parquet", parquet);
    measure("Plain CSV under gzip", gzip);
    measure("Plain CSV under zstd", |rows| zstd::encode_all(&text(CSV, rows)[..], 3).unwrap());
    measure("Raw IPFIX", |rows| Export::Ipfix.datagrams(rows).concat());
    for export in Export::ALL {
        measure(&format!("pcap of {}", export.name()), |rows| pcap(export.datagrams(rows)));
    }
    measure("pcap of sFlow", |rows| pcap(sflow(rows)));
    measure("pcapng of IPFIX", |rows| pcapng(Export::Ipfix.datagrams(rows)));
}
