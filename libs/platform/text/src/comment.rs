/// The line up to a `#` that begins a word, without the space around it.
pub fn without_comment(line: &str) -> &str {
    let begins_word = |at: &usize| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
    let end = line.match_indices('#').map(|(at, _)| at).find(begins_word).unwrap_or(line.len());
    line[..end].trim()
}
