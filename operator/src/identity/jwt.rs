//! The JSON Web Tokens with which NATS describes operators, accounts and users.

use data_encoding::{BASE32_NOPAD, BASE64URL_NOPAD};
use nkeys::KeyPair;
use ring::digest::{SHA512_256, digest};
use serde::{Deserialize, Serialize};
use spoor_bus::{Role, layout::Quota};

use super::{
    claims::{
        Account, AccountLimits, Body, Claims, HEADER, JetStreamLimits, MessageLimits, NatsClaims, Permission,
        SharingLimits, UNLIMITED, User,
    },
    clock::now,
    error::IdentityError,
};

const TENANT_TAG: &str = "spoor-tenant:";
/// Room for the most ingest replicas, twice over during a rollout.
const MAX_CONNECTIONS: i64 = 80;

/// Tokens that go into Secrets carry this time of issue, so that they never change.
const LONG_AGO: u64 = 1;

pub fn operator(key: &KeyPair, system_account: &str) -> Result<String, IdentityError> {
    sign(key, &key.public_key(), "spoor", LONG_AGO, Body::Operator { system_account })
}

pub fn system_account(operator: &KeyPair, account: &str) -> Result<String, IdentityError> {
    let limits = AccountLimits {
        messages: MessageLimits::default(),
        connections: UNLIMITED,
        sharing: Some(SharingLimits { imports: UNLIMITED, exports: UNLIMITED, wildcards: true }),
        jetstream: None,
    };
    sign(operator, account, "SYS", LONG_AGO, Body::Account(Account { limits, ..Default::default() }))
}

/// The credentials file of a user who may do anything in the system account.
pub fn system_user(account: &KeyPair, user: &KeyPair) -> Result<String, IdentityError> {
    let token = sign(account, &user.public_key(), "spoor-operator", LONG_AGO, Body::User(User::default()))?;
    credentials_file(&token, user)
}

/// An account that imports and exports nothing, so no subject crosses its border.
pub(super) fn tenant_account(
    operator: &KeyPair,
    account: &str,
    signer: &KeyPair,
    name: &str,
    uid: &str,
    quota: Quota,
) -> Result<String, IdentityError> {
    let limits = AccountLimits {
        messages: MessageLimits { subscriptions: 1000, ..Default::default() },
        connections: MAX_CONNECTIONS,
        sharing: None,
        jetstream: Some(JetStreamLimits {
            disk_bytes: quota.account_bytes(),
            streams: 3,
            consumers: 2 * MAX_CONNECTIONS,
        }),
    };
    let claims = Account { tags: vec![format!("{TENANT_TAG}{uid}")], signing_keys: vec![signer.public_key()], limits };
    // Servers that disagree keep the newest.
    sign(operator, account, name, now(), Body::Account(claims))
}

pub(super) fn tenant_user(
    signer: &KeyPair,
    account: &str,
    user: &KeyPair,
    role: Role,
) -> Result<String, IdentityError> {
    let claims = User {
        issuer_account: Some(account),
        publish: Some(Permission { allow: role.publishes() }),
        subscribe: Some(Permission { allow: vec![format!("{}.>", role.inbox())] }),
        limits: MessageLimits::default(),
    };
    let token = sign(signer, &user.public_key(), role.name(), LONG_AGO, Body::User(claims))?;
    credentials_file(&token, user)
}

/// Asks the servers to forget an account.
pub fn deletion(operator: &KeyPair, account: &str) -> Result<String, IdentityError> {
    sign(operator, &operator.public_key(), "delete", now(), Body::Deletion { accounts: vec![account] })
}

/// The UID of the tenant that an account's token says it belongs to.
pub fn tenant_of(token: &[u8]) -> Option<String> {
    // The account may be anybody's, so nothing but its tags is read.
    #[derive(Deserialize)]
    struct AnyAccount {
        nats: Tagged,
    }
    #[derive(Deserialize)]
    struct Tagged {
        tags: Vec<String>,
    }
    let payload = token.split(|&byte| byte == b'.').nth(1)?;
    let account: AnyAccount = serde_json::from_slice(&BASE64URL_NOPAD.decode(payload).ok()?).ok()?;
    account.nats.tags.iter().find_map(|tag| tag.strip_prefix(TENANT_TAG)).map(str::to_owned)
}

fn sign(issuer: &KeyPair, subject: &str, name: &str, issued_at: u64, body: Body) -> Result<String, IdentityError> {
    let nats = NatsClaims { version: 2, body };
    let mut claims = Claims { issuer: issuer.public_key(), subject, name, issued_at, id: None, nats };
    claims.id = Some(BASE32_NOPAD.encode(digest(&SHA512_256, &sorted_json(&claims)).as_ref()));
    let header = BASE64URL_NOPAD.encode(&sorted_json(&HEADER));
    let payload = BASE64URL_NOPAD.encode(&sorted_json(&claims));
    let signed = format!("{header}.{payload}");
    let signature = BASE64URL_NOPAD.encode(&issuer.sign(signed.as_bytes())?);
    Ok(format!("{signed}.{signature}"))
}

/// The NATS servers restart when their operator's token changes, so it must not follow the order of a struct's fields.
fn sorted_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::json!(value).to_string().into_bytes()
}

fn credentials_file(token: &str, user: &KeyPair) -> Result<String, IdentityError> {
    let block = |title: &str, body: &str| format!("-----BEGIN {title}-----\n{body}\n------END {title}------\n");
    Ok(block("NATS USER JWT", token) + "\n" + &block("USER NKEY SEED", &user.seed()?))
}
