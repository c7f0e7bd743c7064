//! Which platform a file runs on.

use spoor_types::malware::Platform;

use super::Report;

/// Words of a file's type or tags. Android comes first, since its native code is ELF. Office documents count as
/// Windows, which is where their exploits and macros work.
const FORMATS: [(Platform, &str); 4] = [
    (Platform::Android, "android apk dex dalvik"),
    (Platform::Macos, "mach-o macho macintosh dmg mac-app applescript"),
    (Platform::Linux, "elf shell debian rpm"),
    (
        Platform::Windows,
        "win16 win32 win64 windows pe32 pe32+ peexe pedll dos msi lnk cab chm hta bat powershell vba vbs \
         ms office rich rtf doc docx xls xlsx ppt pptx hangul hwp",
    ),
];

/// From its type, or else from its tags, or else from what `file` says of it.
pub(super) fn of_format(report: &Report) -> Option<Platform> {
    let in_text = |text: &Option<String>| {
        let text = text.as_ref()?.split(',').next()?.to_lowercase();
        in_words(&text.split(' ').collect::<Vec<_>>())
    };
    let tags: Vec<&str> = report.tags.iter().map(String::as_str).collect();
    in_text(&report.file_type).or_else(|| in_words(&tags)).or_else(|| in_text(&report.magic))
}

fn in_words(words: &[&str]) -> Option<Platform> {
    let found = FORMATS.iter().find(|(_, known)| known.split(' ').any(|word| words.contains(&word)));
    found.map(|(platform, _)| *platform)
}

/// For a word of an antivirus label. It settles archives and scripts, whose format does not.
pub(super) fn in_label(word: &str) -> Option<Platform> {
    Some(match word {
        "win32" | "win64" | "w32" | "w64" | "msil" => Platform::Windows,
        "linux" | "elf" => Platform::Linux,
        "android" | "androidos" | "andr" => Platform::Android,
        "osx" | "macos" => Platform::Macos,
        _ => return None,
    })
}
