//! What NATS's tokens say, in version 2 of their format. A limit that is left out is zero.

use serde::Serialize;

pub const UNLIMITED: i64 = -1;

#[derive(Serialize)]
pub struct Header {
    typ: &'static str,
    alg: &'static str,
}

pub const HEADER: Header = Header { typ: "JWT", alg: "ed25519-nkey" };

#[derive(Serialize)]
pub struct Claims<'a> {
    #[serde(rename = "iss")]
    pub issuer: String,
    #[serde(rename = "sub")]
    pub subject: &'a str,
    pub name: &'a str,
    #[serde(rename = "iat")]
    pub issued_at: u64,
    /// A digest of the other claims.
    #[serde(rename = "jti", skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub nats: NatsClaims<'a>,
}

#[derive(Serialize)]
pub struct NatsClaims<'a> {
    pub version: u32,
    #[serde(flatten)]
    pub body: Body<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Body<'a> {
    Operator {
        system_account: &'a str,
    },
    Account(Account),
    User(User<'a>),
    /// A request, which has no type.
    #[serde(untagged)]
    Deletion {
        accounts: Vec<&'a str>,
    },
}

#[derive(Default, Serialize)]
pub struct Account {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signing_keys: Vec<String>,
    pub limits: AccountLimits,
}

#[derive(Default, Serialize)]
pub struct AccountLimits {
    #[serde(flatten)]
    pub messages: MessageLimits,
    #[serde(rename = "conn")]
    pub connections: i64,
    #[serde(flatten)]
    pub sharing: Option<SharingLimits>,
    #[serde(flatten)]
    pub jetstream: Option<JetStreamLimits>,
}

/// The default has no limits.
#[derive(Serialize)]
pub struct MessageLimits {
    #[serde(rename = "subs")]
    pub subscriptions: i64,
    pub data: i64,
    pub payload: i64,
}

impl Default for MessageLimits {
    fn default() -> Self {
        Self { subscriptions: UNLIMITED, data: UNLIMITED, payload: UNLIMITED }
    }
}

/// On subjects that cross the account's border.
#[derive(Serialize)]
pub struct SharingLimits {
    pub imports: i64,
    pub exports: i64,
    pub wildcards: bool,
}

#[derive(Serialize)]
pub struct JetStreamLimits {
    #[serde(rename = "disk_storage")]
    pub disk_bytes: i64,
    pub streams: i64,
    #[serde(rename = "consumer")]
    pub consumers: i64,
}

/// The default may do anything in the account that signs it.
#[derive(Default, Serialize)]
pub struct User<'a> {
    /// Needed when one of the account's signing keys signs, and not the account itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer_account: Option<&'a str>,
    #[serde(rename = "pub", skip_serializing_if = "Option::is_none")]
    pub publish: Option<Permission>,
    #[serde(rename = "sub", skip_serializing_if = "Option::is_none")]
    pub subscribe: Option<Permission>,
    #[serde(flatten)]
    pub limits: MessageLimits,
}

#[derive(Serialize)]
pub struct Permission {
    /// Subjects.
    pub allow: Vec<String>,
}
