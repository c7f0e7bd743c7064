//! The decoder alone, on one core.

use std::hint::black_box;

use spoor_ingest::{
    datagrams::{Arrival, Decoder, DecoderOptions},
    live::now,
};

use crate::{exports::Export, row, usage::millions_per_second};

pub fn datagrams() {
    for export in Export::ALL {
        let datagrams = export.datagrams(300_000);
        let mut decoder = Decoder::new(DecoderOptions { correct_clocks: true, ..Default::default() });
        let (arrival, mut flows) =
            (Arrival { from: ([192, 0, 2, 1], 2055).into(), time: now(), site: None }, Vec::new());
        let mut decode = |datagram: &Vec<u8>| {
            flows.clear();
            decoder.decode(datagram, arrival, &mut flows);
            black_box(&flows).len()
        };
        let rate = millions_per_second(|| datagrams.iter().map(&mut decode).sum());
        row(&[&format!("Decoding {}", export.name()), &format!("{rate:.0} M flows per CPU-second")]);
    }
}
