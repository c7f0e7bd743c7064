//! An exporter's datagrams as packet captures, on a raw link.

const RAW_LINK: u32 = 101;
const SECOND: u32 = 1_704_067_200;

fn words<const N: usize>(words: [u32; N]) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// With IPv4 and UDP headers.
fn packet(datagram: Vec<u8>) -> Vec<u8> {
    let length = datagram.len() as u32;
    let headers = [0x4500 << 16 | (length + 28), 0, 0x4011 << 16, 0xc000_0201, 0xc000_0202, 4739 << 16 | 4739];
    headers.into_iter().chain([(length + 8) << 16]).flat_map(u32::to_be_bytes).chain(datagram).collect()
}

pub fn pcap(datagrams: Vec<Vec<u8>>) -> Vec<u8> {
    let record = |packet: Vec<u8>| [words([SECOND, 0, packet.len() as u32, packet.len() as u32]), packet];
    let header = words([0xa1b2_c3d4, 4 << 16 | 2, 0, 0, 65_535, RAW_LINK]);
    [header].into_iter().chain(datagrams.into_iter().map(packet).flat_map(record)).flatten().collect()
}

pub fn pcapng(datagrams: Vec<Vec<u8>>) -> Vec<u8> {
    let block = |kind: u32, mut body: Vec<u8>| {
        body.resize(body.len().next_multiple_of(4), 0);
        let length = body.len() as u32 + 12;
        [words([kind, length]), body, words([length])].concat()
    };
    let micros = u64::from(SECOND) * 1_000_000;
    let record = |packet: Vec<u8>| {
        let length = packet.len() as u32;
        block(6, [words([0, (micros >> 32) as u32, micros as u32, length, length]), packet].concat())
    };
    let headers = [block(0x0a0d_0d0a, words([0x1a2b_3c4d, 1, !0, !0])), block(1, words([RAW_LINK, 65_535]))];
    headers.into_iter().chain(datagrams.into_iter().map(packet).map(record)).flatten().collect()
}
