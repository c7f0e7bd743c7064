use ring::digest::{SHA256, digest};

/// An id that depends on nothing but its content.
pub fn content_id(content: impl AsRef<[u8]>) -> String {
    data_encoding::HEXLOWER.encode(&digest(&SHA256, content.as_ref()).as_ref()[..12])
}
