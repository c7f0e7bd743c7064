//! Who may do what. With no tokens, nobody may do anything.

use std::{
    convert::Infallible,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow, bail};
use data_encoding::HEXLOWER;
use ring::{hmac, rand};
use spoor_api::{Scope, TokenLine, token_lines};
use spoor_files::{Reloading, replace_private_file};
use spoor_http::Egress;
use spoor_records::Time;
use spoor_settings::ApiSettings;

const MIN_TOKEN_BYTES: usize = 16;
pub(crate) const SESSION_SECONDS: i64 = 12 * 3600;
/// A session outlasts a clock that is set back by this much.
const CLOCK_SLACK_SECONDS: i64 = 300;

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
    pub fn session_cookie(&self, now: Time) -> String {
        let ends = now.plus_seconds(SESSION_SECONDS).0.to_string();
        format!("{ends}.{}", HEXLOWER.encode(hmac::sign(&self.key, ends.as_bytes()).as_ref()))
    }
}

pub(crate) struct Session {
    pub principal: Principal,
    /// To the microsecond, which tells it from other sessions.
    pub ends: Time,
}

/// Each request is judged by what the files of tokens hold at that moment.
pub struct Tokens {
    files: Vec<(Scope, PathBuf)>,
    principals: Reloading<Arc<Vec<Principal>>>,
}

fn key(token: &str) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes())
}

/// Also gives the problems that it met. A mistake in one line or file keeps no withdrawn token alive, and locks nobody
/// else out.
fn read_principals(files: &[(Scope, PathBuf)]) -> (Vec<Principal>, Vec<String>) {
    let mut principals = Vec::new();
    let mut problems = Vec::new();
    for (scope, path) in files {
        let text = fs::read_to_string(path).unwrap_or_else(|error| {
            problems.push(format!("cannot read {}: {error}", path.display()));
            String::new()
        });
        for TokenLine { number, name, token, is_ambiguous } in token_lines(&text) {
            let place = format!("{}, line {number}", path.display());
            if is_ambiguous {
                problems.push(format!("{place}: a token cannot begin with `#`; for a comment, put a space after it"));
                continue;
            }
            if token.len() < MIN_TOKEN_BYTES {
                problems.push(format!("{place}: a {} token has fewer than {MIN_TOKEN_BYTES} characters", scope.name()));
                continue;
            }
            let name = name.map_or_else(|| format!("{} token", scope.name()), str::to_owned);
            principals.push(Principal { name, scope: *scope, key: key(token) });
        }
    }
    (principals, problems)
}

fn usable_principals(files: &[(Scope, PathBuf)]) -> Arc<Vec<Principal>> {
    let (principals, problems) = read_principals(files);
    for problem in problems {
        tracing::error!(problem, "some tokens do not work");
    }
    Arc::new(principals)
}

impl Tokens {
    /// A scope's tokens come from the Secret that the settings name, or else from its file in `generated`.
    pub fn new(settings: &ApiSettings, egress: &Egress, generated: Option<&Path>) -> Self {
        let mut files = Vec::new();
        for scope in Scope::ALL {
            match (scope.secret(settings), generated) {
                (Some(secret), _) => files.push((scope, secret.path_in(&egress.secrets))),
                (None, Some(directory)) => files.push((scope, directory.join(scope.file_name()))),
                (None, None) => {}
            }
        }
        let paths = files.iter().map(|(_, path)| path.clone());
        let Ok(principals) = Reloading::new(paths, || Ok::<_, Infallible>(usable_principals(&files)));
        Self { files, principals }
    }

    /// For a command, whose user can mend a file at once. A service starts regardless, so that alerts go on.
    pub fn check(&self) -> anyhow::Result<()> {
        let (_, problems) = read_principals(&self.files);
        if !problems.is_empty() {
            bail!("{}", problems.join("; "));
        }
        Ok(())
    }

    /// Writes a random token, for the owner's eyes only, for each scope that has none in `directory`.
    pub fn generate(directory: &Path) -> anyhow::Result<()> {
        for path in Scope::ALL.map(|scope| directory.join(scope.file_name())) {
            let is_missing = match fs::metadata(&path) {
                Ok(metadata) => metadata.len() == 0,
                Err(error) => error.kind() == ErrorKind::NotFound,
            };
            if is_missing {
                let random: [u8; 24] =
                    rand::generate(&rand::SystemRandom::new()).map_err(|_| anyhow!("no randomness"))?.expose();
                let line = HEXLOWER.encode(&random) + "\n";
                replace_private_file(&path, line.as_bytes())
                    .with_context(|| format!("cannot write {}", path.display()))?;
            }
        }
        Ok(())
    }

    /// Compares signatures, which takes the same time however much of a guess is right.
    pub(crate) fn principal_of(&self, token: &str) -> Option<Principal> {
        self.signer_of(b"token", hmac::sign(&key(token), b"token").as_ref())
    }

    /// It may have been signed out, which only the database knows.
    pub(crate) fn session_of(&self, cookie: &str, now: Time) -> Option<Session> {
        let (signed, signature) = cookie.split_once('.')?;
        let ends = Time(signed.parse().ok()?);
        if ends <= now || ends > now.plus_seconds(SESSION_SECONDS + CLOCK_SLACK_SECONDS) {
            return None;
        }
        let principal = self.signer_of(signed.as_bytes(), &HEXLOWER.decode(signature.as_bytes()).ok()?)?;
        Some(Session { principal, ends })
    }

    fn signer_of(&self, message: &[u8], signature: &[u8]) -> Option<Principal> {
        let principals = self.principals.current(|_| usable_principals(&self.files));
        principals.iter().find(|principal| hmac::verify(&principal.key, message, signature).is_ok()).cloned()
    }
}
