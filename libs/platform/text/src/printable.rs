//! Text from outside.

/// With nothing in it that a terminal would obey, or that reorders what follows, as in `invoice<U+202E>fdp.exe`.
pub fn printable(text: &str) -> String {
    let is_layout = |character| matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(|character: char| character.is_control() || is_layout(character), " ")
}

/// A small file, such as a token, less the byte order mark that some editors put first.
pub fn unmarked(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_and_overrides_of_direction_go_and_letters_stay() {
        assert_eq!(super::printable("\x1b[2Jé\u{202e}fdp\u{2066}.exe שלום"), " [2Jé fdp .exe שלום");
    }
}
