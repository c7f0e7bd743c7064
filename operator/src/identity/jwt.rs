//! The JSON Web Tokens with which NATS describes operators, accounts and users (version 2).
//!
//! In their limits, -1 means unlimited and a missing number means zero.

use data_encoding::{BASE32_NOPAD, BASE64URL_NOPAD};
use nkeys::KeyPair;
use ring::digest;
use serde_json::{Value, json};
use spoor_bus::{Role, layout::Quota};

use super::{IdentityError, TenantKeys};

const TENANT_TAG: &str = "spoor-tenant:";
/// Room for the most ingest replicas, twice over during a rollout.
const MAX_CONNECTIONS: u32 = 80;

/// Tokens that go into Secrets carry this time of issue, so that they never change.
const LONG_AGO: u64 = 1;

pub fn operator(key: &KeyPair, system_account: &str) -> Result<String, IdentityError> {
    let claims = json!({ "type": "operator", "system_account": system_account });
    sign(key, &key.public_key(), "spoor", LONG_AGO, claims)
}

pub fn system_account(operator: &KeyPair, account: &str) -> Result<String, IdentityError> {
    let limits =
        json!({ "subs": -1, "data": -1, "payload": -1, "conn": -1, "imports": -1, "exports": -1, "wildcards": true });
    sign(operator, account, "SYS", LONG_AGO, json!({ "type": "account", "limits": limits }))
}

/// The credentials file of a user who may do anything in the system account.
pub fn system_user(account: &KeyPair, user: &KeyPair) -> Result<String, IdentityError> {
    let claims = json!({ "type": "user", "subs": -1, "data": -1, "payload": -1 });
    credentials_file(&sign(account, &user.public_key(), "spoor-operator", LONG_AGO, claims)?, user)
}

/// An account that imports and exports nothing, so no subject crosses its border.
pub fn tenant_account(
    operator: &KeyPair,
    keys: &TenantKeys,
    name: &str,
    uid: &str,
    quota: Quota,
) -> Result<String, IdentityError> {
    let claims = json!({
        "type": "account",
        "tags": [format!("{TENANT_TAG}{uid}")],
        "signing_keys": [keys.signer()?.public_key()],
        "limits": {
            "subs": 1000, "data": -1, "payload": -1, "conn": MAX_CONNECTIONS,
            "disk_storage": quota.account_bytes(), "streams": 3, "consumer": 2 * MAX_CONNECTIONS,
        },
    });
    // Servers that disagree keep the newest.
    sign(operator, &keys.account()?, name, super::now(), claims)
}

pub(super) fn tenant_user(
    signer: &KeyPair,
    account: &str,
    user: &KeyPair,
    role: Role,
) -> Result<String, IdentityError> {
    let claims = json!({
        "type": "user",
        "issuer_account": account,
        "pub": { "allow": role.publishes() },
        "sub": { "allow": [format!("{}.>", role.inbox())] },
        "subs": -1, "data": -1, "payload": -1,
    });
    credentials_file(&sign(signer, &user.public_key(), role.name(), LONG_AGO, claims)?, user)
}

/// Asks the servers to forget an account.
pub fn deletion(operator: &KeyPair, account: &str) -> Result<String, IdentityError> {
    sign(operator, &operator.public_key(), "delete", super::now(), json!({ "accounts": [account] }))
}

/// The UID of the tenant that an account's token says it belongs to.
pub fn tenant_of(token: &[u8]) -> Option<String> {
    let claims = BASE64URL_NOPAD.decode(token.split(|&byte| byte == b'.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    claims["nats"]["tags"].as_array()?.iter().find_map(|tag| Some(tag.as_str()?.strip_prefix(TENANT_TAG)?.to_owned()))
}

fn sign(issuer: &KeyPair, subject: &str, name: &str, issued: u64, mut nats: Value) -> Result<String, IdentityError> {
    nats["version"] = 2.into();
    let mut claims = json!({ "iss": issuer.public_key(), "sub": subject, "name": name, "iat": issued, "nats": nats });
    claims["jti"] =
        BASE32_NOPAD.encode(digest::digest(&digest::SHA512_256, claims.to_string().as_bytes()).as_ref()).into();
    let header = json!({ "typ": "JWT", "alg": "ed25519-nkey" });
    let signed = [header, claims].map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes())).join(".");
    Ok(format!("{signed}.{}", BASE64URL_NOPAD.encode(&issuer.sign(signed.as_bytes())?)))
}

fn credentials_file(token: &str, user: &KeyPair) -> Result<String, IdentityError> {
    let block = |title: &str, body: &str| format!("-----BEGIN {title}-----\n{body}\n------END {title}------\n");
    Ok(block("NATS USER JWT", token) + "\n" + &block("USER NKEY SEED", &user.seed()?))
}
