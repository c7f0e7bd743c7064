//! Made-up VirusTotal reports of made-up groups, for the demo and for tests. They describe no real file.
//!
//! Groups share a pool of imports, tags and public tools, and differ in their habits. Real groups are harder to tell apart.

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};

use crate::Report;

const BIRDS: [&str; 12] = [
    "Heron", "Kestrel", "Plover", "Shrike", "Avocet", "Dunlin", "Fulmar", "Gannet", "Linnet", "Merlin", "Petrel",
    "Siskin",
];
const SYLLABLES: [&str; 12] = ["bra", "dok", "fen", "gur", "hil", "kro", "lum", "mox", "nar", "pel", "sti", "vor"];
const LIBRARIES: [(&str, &str); 6] = [
    ("kernel32.dll", "CreateFileW ReadFile WriteFile VirtualAlloc CreateProcessW Sleep GetTickCount OpenProcess"),
    ("advapi32.dll", "RegSetValueExW RegOpenKeyExW CreateServiceW OpenProcessToken CryptEncrypt GetUserNameW"),
    ("wininet.dll", "InternetOpenW InternetConnectW HttpSendRequestW InternetReadFile"),
    ("ws2_32.dll", "connect send recv select gethostbyname"),
    ("user32.dll", "GetAsyncKeyState GetForegroundWindow SetWindowsHookExW GetClipboardData"),
    ("netapi32.dll", "NetUserEnum NetShareEnum NetServerEnum"),
];
const TAGS: [&str; 8] =
    ["persistence", "long-sleeps", "self-delete", "detect-debug-environment", "calls-wmi", "upx", "signed", "overlay"];
const LANGUAGES: [&str; 4] = ["ENGLISH US", "ENGLISH UK", "NEUTRAL", "NEUTRAL DEFAULT"];
/// A type, its tag, and what `file` says of it.
const FORMATS: [[&str; 3]; 5] = [
    ["Win32 EXE", "peexe", "PE32 executable (GUI) Intel 80386"],
    ["ELF", "elf", "ELF 64-bit LSB executable"],
    ["Rich Text Format", "rtf", "Rich Text Format data"],
    ["Android", "apk", "Zip archive data"],
    ["Mach-O", "macho", "Mach-O 64-bit x86_64 executable"],
];
/// The start of 2020, and a year.
const EPOCH: u32 = 1_577_836_800;
const YEAR: u32 = 31_557_600;

/// What the samples of one family have in common.
#[derive(Clone)]
struct Family {
    name: String,
    format: usize,
    /// From it come the imports, the tags and the layout.
    seed: u64,
    language: &'static str,
    compiler: u32,
    since: u32,
}

pub struct Simulator {
    /// Each group's families. The last is a public tool that all of them use.
    groups: Vec<Vec<Family>>,
    rng: Xoshiro256PlusPlus,
}

impl Family {
    fn new(format: usize, rng: &mut Xoshiro256PlusPlus) -> Self {
        Self {
            name: SYLLABLES.choose_multiple(rng, 3).copied().collect(),
            format,
            seed: rng.random(),
            language: LANGUAGES[rng.random_range(0..LANGUAGES.len())],
            compiler: rng.random_range(0..8),
            since: EPOCH + rng.random_range(0..3 * YEAR),
        }
    }
}

impl Simulator {
    pub const MAX_GROUPS: usize = BIRDS.len();

    pub fn new(groups: usize, seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let tool = Family::new(0, &mut rng);
        let families = |group: usize| {
            let implant = Family::new(0, &mut rng);
            let (language, compiler) = (implant.language, implant.compiler);
            let loader = Family { language, compiler, ..Family::new(0, &mut rng) };
            vec![implant, loader, Family::new((group + 1) % FORMATS.len(), &mut rng), tool.clone()]
        };
        Self { groups: (0..groups.min(Self::MAX_GROUPS)).map(families).collect(), rng }
    }

    pub fn group_name(group: usize) -> String {
        format!("Simulated {}", BIRDS[group % BIRDS.len()])
    }

    /// `count` reports from each group, with its name.
    pub fn reports(&mut self, count: usize) -> Vec<(Value, String)> {
        let mut reports = Vec::new();
        for (group, turn) in (0..self.groups.len()).flat_map(|group| (0..count).map(move |turn| (group, turn))) {
            let family = self.groups[group][[0, 1, 2, 0, 1, 2, 0, 3][turn % 8]].clone();
            reports.push((self.report(&family, true), Self::group_name(group)));
        }
        reports
    }

    pub fn labelled(&mut self, count: usize) -> Vec<(Report, String)> {
        let read = |(report, group): (Value, String)| Some((Report::from_json(&report).ok()?, group));
        self.reports(count).into_iter().filter_map(read).collect()
    }

    /// A new build of a group's main implant.
    pub fn implant(&mut self, group: usize) -> Value {
        self.report(&self.groups[group % self.groups.len()][0].clone(), true)
    }

    /// A file of a family that no group has: malware, or else a harmless program.
    pub fn stranger(&mut self, is_malware: bool) -> Value {
        let family = Family::new(0, &mut self.rng);
        self.report(&family, is_malware)
    }

    fn hex(&mut self, digits: usize) -> String {
        (0..digits).map(|_| format!("{:x}", self.rng.random_range(0..16))).collect()
    }

    fn report(&mut self, family: &Family, is_malware: bool) -> Value {
        let [sha256, sha1, md5] = [64, 40, 32].map(|digits| self.hex(digits));
        let (rng, mut habit) = (&mut self.rng, Xoshiro256PlusPlus::seed_from_u64(family.seed));
        // Each habit holds in most samples.
        let mut has = |chance: f64| habit.random_bool(chance) != rng.random_bool(0.08);
        let [file_type, format_tag, magic] = FORMATS[family.format];
        let mut tags: Vec<&str> = TAGS.into_iter().filter(|_| has(0.3)).chain([format_tag]).collect();
        tags.extend((format_tag == "rtf").then_some("cve-2017-11882"));
        let imports = LIBRARIES.map(|(library, functions)| {
            let functions: Vec<&str> = functions.split(' ').filter(|_| has(0.5)).collect();
            json!({ "library_name": library, "imported_functions": functions })
        });
        let mut mutated = |length: usize, letters: &[u8], chance: f64| -> String {
            let letter = |_| {
                let usual = habit.random_range(0..letters.len());
                char::from(letters[if rng.random_bool(chance) { rng.random_range(0..letters.len()) } else { usual }])
            };
            (0..length).map(letter).collect()
        };
        let tlsh = format!("T1{}{}", mutated(6, b"0123456789ABCDEF", 0.0), mutated(64, b"0123456789ABCDEF", 0.25));
        let ssdeep =
            format!("3072:{}:{}", mutated(40, b"abcdefghijklmnop", 0.2), mutated(20, b"abcdefghijklmnop", 0.2));
        let size = (habit.random_range(4e4..9e5) * rng.random_range(0.8..1.25)) as u64;
        let seen = family.since + rng.random_range(0..2 * YEAR);
        let malicious = if is_malware { rng.random_range(25..60) } else { rng.random_range(0..8) / 7 };
        let mut attributes = json!({
            "sha256": sha256, "sha1": sha1, "md5": md5, "size": size, "type_description": file_type, "magic": magic,
            "tags": tags, "tlsh": tlsh, "ssdeep": ssdeep, "first_submission_date": seen,
            "last_analysis_stats": { "malicious": malicious, "undetected": 70 - malicious },
        });
        if is_malware && rng.random_bool(0.8) {
            attributes["popular_threat_classification"] = json!({
                "popular_threat_name": [{ "value": family.name, "count": malicious / 3 }],
                "popular_threat_category": [{ "value": "trojan", "count": malicious / 2 }],
            });
        }
        if format_tag == "peexe" {
            let sections = [".text", ".rdata", ".data"].map(|name| {
                let entropy = habit.random_range(3.0..7.5) + rng.random_range(-0.2..0.2);
                json!({ "name": name, "entropy": entropy, "virtual_size": size / habit.random_range(3..9) })
            });
            attributes["pe_info"] = json!({
                "timestamp": seen - rng.random_range(0..YEAR / 6),
                "entry_point": habit.random_range(4096..60_000) + 16 * rng.random_range(0..8),
                "import_list": imports, "sections": sections, "resource_langs": { family.language: 1 },
                "compiler_product_versions": [format!("[C++] build {} count={}", family.compiler, rng.random_range(5..9))],
            });
        }
        json!({ "data": { "type": "file", "id": sha256, "attributes": attributes } })
    }
}
