/// Names in one sentence before "and N more".
const MAX_LISTED: usize = 5;

/// "a, b and c", without repeats.
pub(crate) fn name_list(names: impl IntoIterator<Item = impl ToString>) -> String {
    let mut unique: Vec<String> = Vec::new();
    for name in names {
        let name = name.to_string();
        if !unique.contains(&name) {
            unique.push(name);
        }
    }
    if unique.len() > MAX_LISTED + 1 {
        let more = unique.split_off(MAX_LISTED).len();
        unique.push(format!("{more} more"));
    }
    match unique.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
        None => String::new(),
    }
}
