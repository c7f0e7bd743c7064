use foldhash::HashSet;

/// Names in one sentence before "and N more".
const MAX_LISTED: usize = 5;
const MAX_LISTED_FOR_RECORD: usize = 100;

/// "a, b and c", without repeats.
pub(crate) fn name_list(names: impl IntoIterator<Item = impl ToString>) -> String {
    list(names, MAX_LISTED)
}

/// The same with room for many, for the audit trail.
pub(crate) fn long_name_list(names: impl IntoIterator<Item = impl ToString>) -> String {
    list(names, MAX_LISTED_FOR_RECORD)
}

fn list(names: impl IntoIterator<Item = impl ToString>, most: usize) -> String {
    let mut unique: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
    let mut seen = HashSet::default();
    unique.retain(|name| seen.insert(name.clone()));
    if unique.len() > most + 1 {
        let more = unique.split_off(most).len();
        unique.push(format!("{more} more"));
    }
    match unique.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
        None => String::new(),
    }
}
