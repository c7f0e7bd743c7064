//! Writes Spoor's own flow record, as CSV or as JSON lines. Both can be read back.

use std::{
    fmt,
    io::{self, Write},
};

use spoor_types::{Count, Flow};

use super::transport::protocol_name;

/// Writes the plain CSV. Give it a buffered writer.
pub struct CsvWriter<W>(W);

impl<W: Write> CsvWriter<W> {
    /// Writes the header.
    pub fn new(mut target: W) -> io::Result<Self> {
        target.write_all(
            b"start,duration,proto,src_ip,src_port,dst_ip,dst_port,src_bytes,dst_bytes,src_packets,dst_packets,sampling_rate\n",
        )?;
        Ok(Self(target))
    }

    pub fn write(&mut self, flow: &Flow) -> io::Result<()> {
        write!(self.0, "{},{},", flow.start, Or(seconds(flow.duration_micros), ""))?;
        match protocol_name(flow.proto) {
            Some(name) => self.0.write_all(name.as_bytes())?,
            None => write!(self.0, "{}", flow.proto)?,
        }
        write!(self.0, ",{},{},{},{}", flow.src_ip, Or(flow.src_port, ""), flow.dst_ip, Or(flow.dst_port, ""))?;
        for (_, value) in counters(flow) {
            write!(self.0, ",{}", Or(value, ""))?;
        }
        self.0.write_all(b"\n")
    }

    /// Flushes, and gives the writer back.
    pub fn finish(mut self) -> io::Result<W> {
        self.0.flush()?;
        Ok(self.0)
    }
}

pub fn write_json_line(target: &mut impl Write, flow: &Flow) -> io::Result<()> {
    write!(
        target,
        r#"{{"start":"{}","duration":{},"proto":{},"src_ip":"{}","src_port":{},"dst_ip":"{}","dst_port":{}"#,
        flow.start,
        Or(seconds(flow.duration_micros), "null"),
        flow.proto,
        flow.src_ip,
        Or(flow.src_port, "null"),
        flow.dst_ip,
        Or(flow.dst_port, "null"),
    )?;
    for (name, value) in counters(flow) {
        write!(target, r#","{name}":{}"#, Or(value, "null"))?;
    }
    target.write_all(b"}\n")
}

fn counters(flow: &Flow) -> [(&'static str, Option<u64>); 5] {
    [
        ("src_bytes", flow.src_bytes.get()),
        ("dst_bytes", flow.dst_bytes.get()),
        ("src_packets", flow.src_packets.get()),
        ("dst_packets", flow.dst_packets.get()),
        ("sampling_rate", flow.sampling_rate.map(u64::from)),
    ]
}

/// Exact, since microseconds up to the year 2106 fit in a double, which prints its shortest spelling.
fn seconds(micros: Count) -> Option<f64> {
    micros.get().map(|micros| micros as f64 / 1e6)
}

/// A value, or the spelling of "unknown".
struct Or<T>(Option<T>, &'static str);

impl<T: fmt::Display> fmt::Display for Or<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(f),
            None => f.write_str(self.1),
        }
    }
}
