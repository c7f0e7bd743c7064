//! Who may do what. With no tokens, nobody may do anything.

use std::{
    fs,
    io::{ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use anyhow::{Context, anyhow, ensure};
use data_encoding::HEXLOWER;
use ring::{hmac, rand};
use spoor_api::{Scope, TokenLine, token_lines};
use spoor_http::Egress;
use spoor_records::Time;
use spoor_settings::ApiSettings;

const MIN_TOKEN_BYTES: usize = 16;
pub(crate) const SESSION_SECONDS: i64 = 12 * 3600;

/// Whoever presents one token.
#[derive(Clone)]
pub(crate) struct Principal {
    pub name: String,
    scope: Scope,
    key: hmac::Key,
}

impl Principal {
    pub fn may(&self, scope: Scope) -> bool {
        self.scope.includes(scope)
    }

    /// Signed with the token, so it outlasts a restart, ends when the token is withdrawn, and does not give it away.
    pub fn session(&self, now: Time) -> String {
        let ends = now.plus_seconds(SESSION_SECONDS).0.to_string();
        format!("{ends}.{}", HEXLOWER.encode(hmac::sign(&self.key, ends.as_bytes()).as_ref()))
    }
}

#[derive(Default)]
pub struct Tokens(Vec<Principal>);

fn key(token: &str) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes())
}

impl Tokens {
    /// A scope's tokens come from the Secret that the settings name, or else from its file in `generated`.
    pub fn load(settings: &ApiSettings, egress: &Egress, generated: Option<&Path>) -> anyhow::Result<Self> {
        let mut principals = Vec::new();
        for scope in Scope::ALL {
            let text = match (scope.secret(settings), generated.map(|directory| directory.join(scope.file_name()))) {
                (Some(secret), _) => egress.secret(secret)?,
                (None, Some(path)) => {
                    fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?
                }
                (None, None) => continue,
            };
            for TokenLine { name, token } in token_lines(&text) {
                ensure!(
                    token.len() >= MIN_TOKEN_BYTES,
                    "a {} token has fewer than {MIN_TOKEN_BYTES} characters",
                    scope.name()
                );
                let name = name.map_or_else(|| format!("{} token", scope.name()), str::to_owned);
                principals.push(Principal { name, scope, key: key(token) });
            }
        }
        Ok(Self(principals))
    }

    /// Writes a random token, for the owner's eyes only, for each scope that has none in `directory` yet.
    pub fn generate(directory: &Path) -> anyhow::Result<()> {
        for path in Scope::ALL.map(|scope| directory.join(scope.file_name())) {
            let random: [u8; 24] =
                rand::generate(&rand::SystemRandom::new()).map_err(|_| anyhow!("no randomness"))?.expose();
            match fs::File::options().write(true).create_new(true).mode(0o600).open(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                file => file
                    .and_then(|mut file| writeln!(file, "{}", HEXLOWER.encode(&random)))
                    .with_context(|| format!("cannot write {}", path.display()))?,
            }
        }
        Ok(())
    }

    /// Compares signatures, which takes the same time however much of a guess is right.
    pub(crate) fn principal_of(&self, token: &str) -> Option<&Principal> {
        let signature = hmac::sign(&key(token), b"token");
        self.0.iter().find(|principal| hmac::verify(&principal.key, b"token", signature.as_ref()).is_ok())
    }

    pub(crate) fn principal_of_session(&self, session: &str, now: Time) -> Option<&Principal> {
        let (ends, signature) = session.split_once('.')?;
        if now >= Time(ends.parse().ok()?) {
            return None;
        }
        let signature = HEXLOWER.decode(signature.as_bytes()).ok()?;
        self.0.iter().find(|principal| hmac::verify(&principal.key, ends.as_bytes(), &signature).is_ok())
    }
}
