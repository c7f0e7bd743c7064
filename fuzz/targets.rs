//! One program for all targets. `SPOOR_FUZZ_TARGET` chooses, and each forces its input into one parser.
#![no_main]

use std::{ops::ControlFlow, sync::LazyLock};

use spoor_formats::{
    Output, Records,
    datagrams::{Arrival, Decoder, DecoderOptions, IpfixEncoder},
    files::read_stream,
    message, segment,
};
use spoor_records::{Flow, Time};

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("SPOOR_FUZZ_TARGET").expect("run this with fuzz/run"));
const NOW: Time = Time(1_704_067_200_000_000);
/// Parts one input into several datagrams, so that templates, waiting data and expiry meet.
const SEPARATOR: &[u8] = b"NEXT";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut check = |records: &mut Records| {
        survive_replay(&records.flows);
        ControlFlow::Continue(())
    };
    let mut output = Output::new(&mut check);
    match (TARGET.as_str(), input) {
        ("datagram", _) => datagrams(input),
        ("message", _) => {
            let _ = (segment::decode(input), message::read(input, &Default::default(), &mut output));
        }
        ("table", [b'\t'..=b'z', ..])
        | ("json", [b'{' | b'[', ..])
        | ("capture", [0xa1 | 0xd4 | 0x4d | 0x0a | 0, ..])
            if !input.starts_with(b"PAR1") =>
        {
            let _ = read_stream(input, NOW, &Default::default(), &mut Decoder::default(), &mut output);
        }
        _ => {}
    }
    let _ = output.finish();
});

fn datagrams(mut input: &[u8]) {
    let options = DecoderOptions { correct_clocks: input.len() % 2 == 0, ..Default::default() };
    let (mut decoder, mut replica, mut flows) = (Decoder::new(options), Decoder::default(), Vec::new());
    for index in 0.. {
        let end = input.windows(SEPARATOR.len()).position(|bytes| bytes == SEPARATOR);
        let arrival = Arrival { from: ([192, 0, 2, 1], index / 3).into(), time: NOW, site: None };
        decoder.decode(&input[..end.unwrap_or(input.len())], arrival, &mut flows);
        let Some(end) = end else { break };
        input = &input[end + SEPARATOR.len()..];
    }
    for saved in decoder.save(true) {
        let saved = serde_json::from_slice(&serde_json::to_vec(&saved).unwrap()).unwrap();
        replica.restore(&saved, NOW, &mut flows);
    }
    decoder.expire(NOW.plus_seconds(1_000_000));
    survive_replay(&flows);
}

/// Whatever any parser yields must come through `spoor replay` unchanged.
fn survive_replay(flows: &[Flow]) {
    let Some(flow) = flows.last() else { return };
    let (mut encoder, mut decoded) = (IpfixEncoder::default(), Vec::new());
    encoder.push(flow);
    let arrival = Arrival { from: ([192, 0, 2, 1], 1).into(), time: NOW, site: None };
    Decoder::default().decode(&encoder.finish().unwrap(), arrival, &mut decoded);
    assert_eq!(decoded, [*flow]);
}
