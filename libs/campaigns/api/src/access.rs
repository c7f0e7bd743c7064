//! Tokens, what each may do, and the body of a refusal.

use serde::{Deserialize, Serialize};
use spoor_settings::{ApiSettings, SecretRef};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Read,
    /// Includes reading.
    Triage,
    Events,
}

impl Scope {
    pub const ALL: [Self; 3] = [Self::Triage, Self::Read, Self::Events];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Triage => "triage",
            Self::Events => "events",
        }
    }

    pub fn includes(self, other: Self) -> bool {
        self == other || (self == Self::Triage && other == Self::Read)
    }

    /// The file, or the key of a Secret, that holds this scope's generated token.
    pub fn file_name(self) -> String {
        format!("{}.token", self.name())
    }

    /// The Secret that the settings name for this scope's tokens.
    pub fn secret(self, settings: &ApiSettings) -> Option<&SecretRef> {
        match self {
            Self::Read => settings.read_tokens.as_ref(),
            Self::Triage => settings.triage_tokens.as_ref(),
            Self::Events => settings.event_tokens.as_ref(),
        }
    }
}

/// A line of a file of tokens: `TOKEN` or `NAME TOKEN`.
pub struct TokenLine<'a> {
    pub name: Option<&'a str>,
    pub token: &'a str,
}

pub fn token_lines(text: &str) -> Vec<TokenLine<'_>> {
    let mut tokens = Vec::new();
    for line in spoor_text::unmarked(text).lines().map(str::trim) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        tokens.push(match line.rsplit_once([' ', '\t']) {
            Some((name, token)) => TokenLine { name: Some(name.trim()), token },
            None => TokenLine { name: None, token: line },
        });
    }
    tokens
}

/// Why a request was refused.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ErrorBody {
    pub error: String,
}
