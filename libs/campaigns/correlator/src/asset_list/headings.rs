//! Which column of an asset table holds what. Headings are compared without case, spaces or punctuation.

use spoor_files::{Row, heading_key};

use super::cells;

/// A row takes its addresses from the first of these kinds that it has. Beside a host's own address, a range only
/// says where the host is.
const ADDRESSES: [&str; 3] = [
    "ip ipaddress ipaddr ipv4 ipv6 ipv4address ipv6address hostip assetip deviceip primaryip privateip internalip \
     privateipaddress ipadresse adresseip ipcidr iprange ipaddresses ips",
    "address addr addressrange addressorrange",
    "range cidr subnet network prefix",
];
const NAME: &str = "name hostname assetname devicename computername machinename servername displayname";
/// A column with one of these headings is the name only if there is no other.
const OTHER_NAME: &str = "host asset device computer machine server fqdn dnsname";
const OWNER: &str = "owner assetowner businessowner technicalowner systemowner ownedby ownername";
const CRITICALITY: &str = "criticality assetcriticality businesscriticality criticalitylevel";
const SITE: &str = "site siteid sitenumber";
const PROTECTED: &str = "protected isprotected protect protection protectedasset protectedhost protectedflag \
     donotisolate dontisolate neverisolate noisolate noisolation donotcontain dontcontain nevercontain nocontainment \
     donotquarantine neverquarantine donotblock neverblock isolationexempt containmentexempt exemptfromisolation \
     exemptfromcontainment excludefromisolation excludefromcontainment protectedfromisolation protectedfromcontainment";
/// A heading that holds one of these may mean protection, or just as well its opposite.
const HINTS_AT_PROTECTION: &str = "protec proteg protég schutz schütz bescherm isolat isolier contain quarantin exempt \
     exclu whitelist allowlist safelist donot dont never untouchable";
const MAX_TYPOS: usize = 2;
const MAX_IGNORED_LISTED: usize = 100;

/// Each field's columns, in the order in which they count.
#[derive(Default)]
pub(super) struct Columns {
    pub addresses: [Vec<usize>; ADDRESSES.len()],
    pub name: Vec<usize>,
    pub owner: Vec<usize>,
    pub criticality: Vec<usize>,
    pub site: Vec<usize>,
    pub protected: Vec<usize>,
    pub ignored: Vec<String>,
    pub width: usize,
}

impl Columns {
    pub fn of(header: &Row) -> Result<Self, String> {
        let mut columns = Self { width: header.len(), ..Self::default() };
        let mut other_names = Vec::new();
        let mut unclear = None;
        for (index, heading) in header.iter().enumerate() {
            let key = key_without_remark(heading);
            if is_among(PROTECTED, &key_without_answers(heading)) {
                columns.protected.push(index);
            } else if let Some(kind) = ADDRESSES.iter().position(|names| is_among(names, &key)) {
                columns.addresses[kind].push(index);
            } else if is_among(NAME, &key) {
                columns.name.push(index);
            } else if is_among(OTHER_NAME, &key) {
                other_names.push(index);
            } else if is_among(OWNER, &key) {
                columns.owner.push(index);
            } else if is_among(CRITICALITY, &key) {
                columns.criticality.push(index);
            } else if is_among(SITE, &key) {
                columns.site.push(index);
            } else {
                if may_mean_protection(heading) {
                    unclear.get_or_insert(heading);
                }
                if columns.ignored.len() < MAX_IGNORED_LISTED {
                    let unnamed = format!("column {}", index + 1);
                    columns.ignored.push(if heading.is_empty() { unnamed } else { format!("{heading:.80}") });
                }
            }
        }
        columns.name.extend(other_names);
        match unclear {
            Some(heading) if columns.protected.is_empty() => Err(format!(
                "the column \"{heading:.80}\" may be about protection from containment. If \"yes\" in it means that \
                 the asset must never be isolated, name it \"protected\". Otherwise remove it, or add a column \
                 \"protected\""
            )),
            _ => Ok(columns),
        }
    }
}

pub(super) fn is_header(row: &Row) -> bool {
    // A title such as "Network (main office)" stands alone in its row.
    let is_alone = row.iter().filter(|cell| !cell.is_empty()).count() == 1;
    row.iter().any(|cell| {
        if is_alone {
            is_among("address ip ipaddress range cidr", &heading_key(cell))
        } else {
            ADDRESSES.iter().any(|names| is_among(names, &key_without_remark(cell)))
        }
    })
}

fn is_among(names: &str, key: &str) -> bool {
    names.split(' ').any(|name| name == key)
}

/// "Owner (team)" is `owner`.
fn key_without_remark(heading: &str) -> String {
    heading_key(heading.split(['(', '[']).next().unwrap_or_default())
}

/// "Protected (Y/N)" and "Protected? yes or no" are `protected`. Any other remark stays, as it may change the meaning.
fn key_without_answers(heading: &str) -> String {
    let heading = heading.to_lowercase();
    let mut words: Vec<&str> = heading.split(|character: char| !character.is_alphanumeric()).collect();
    let is_answer = |word: &str| {
        matches!(word, "" | "or" | "yn" | "yesno" | "bool" | "boolean" | "optional")
            || (!word.contains("protected") && cells::yes_or_no(word).is_ok())
    };
    while words.last().is_some_and(|word| is_answer(word)) {
        words.pop();
    }
    words.concat()
}

fn may_mean_protection(heading: &str) -> bool {
    let key = key_without_answers(&format!("{heading:.200}")).replace("container", "");
    HINTS_AT_PROTECTION.split(' ').any(|hint| key.contains(hint))
        || key == "prot"
        || strsim::osa_distance(&key, "protected") <= MAX_TYPOS
}
