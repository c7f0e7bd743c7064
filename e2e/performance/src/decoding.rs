//! The decoder alone, on one core.

use std::hint::black_box;

use spoor_formats::datagrams::{Arrival, Decoder, DecoderOptions};
use spoor_ingest::live::now;

use crate::{
    exports::{Export, sflow},
    output::row,
    usage::millions_per_second,
};

pub fn datagrams() {
    let exports = Export::ALL.into_iter().map(|export| (export.name(), export.datagrams(300_000)));
    for (name, datagrams) in exports.chain([("sFlow", sflow(300_000))]) {
        let mut decoder = Decoder::new(DecoderOptions { correct_clocks: true, ..Default::default() });
        let (arrival, mut flows) =
            (Arrival { from: ([192, 0, 2, 1], 2055).into(), time: now(), site: None }, Vec::new());
        let mut decode = |datagram: &Vec<u8>| {
            flows.clear();
            decoder.decode(datagram, arrival, &mut flows);
            black_box(&flows).len()
        };
        let rate = millions_per_second(|| datagrams.iter().map(&mut decode).sum());
        row(&[&format!("Decoding {name}"), &format!("{rate:.0} M flows per CPU-second")]);
    }
}
