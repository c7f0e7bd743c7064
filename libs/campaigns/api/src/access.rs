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

/// A line of a file of tokens: `TOKEN` or `NAME TOKEN`, and perhaps a `# comment`.
pub struct TokenLine<'a> {
    /// From 1.
    pub number: usize,
    pub name: Option<&'a str>,
    pub token: &'a str,
    /// In `WORD #WORD` the first word may be a name, which anybody could guess.
    pub is_ambiguous: bool,
}

pub fn token_lines(text: &str) -> Vec<TokenLine<'_>> {
    let mut tokens = Vec::new();
    for (number, line) in (1..).zip(spoor_text::unmarked(text).lines()) {
        let content = spoor_text::without_comment(line);
        if content.is_empty() {
            continue;
        }
        let (name, token) = match content.rsplit_once([' ', '\t']) {
            Some((name, token)) => (Some(name.trim()), token),
            None => (None, content),
        };
        let is_ambiguous = name.is_none() && line.split_whitespace().nth(1).is_some_and(|word| word != "#");
        tokens.push(TokenLine { number, name, token, is_ambiguous });
    }
    tokens
}

/// Why a request was refused.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ErrorBody {
    pub error: String,
}
