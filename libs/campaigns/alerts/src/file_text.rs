//! What the malware model says of a file, in words.

use spoor_assessment::{Attribution, Explanation, platform_list};
use spoor_text::{name_of, printable};

/// Groups that are less likely than this are not worth naming.
const MIN_PROBABILITY: f32 = 0.01;
const MAX_CONTRIBUTIONS: usize = 10;

/// Lines for a terminal.
pub fn file_as_text(file: &Attribution) -> Vec<String> {
    let mut lines = vec![format!("File {}", file.sha256), format!("  Group       {}", file.verdict())];
    let other_groups = other_groups(file);
    if !other_groups.is_empty() {
        lines.push(format!("  Perhaps     {}", other_groups.join(", ")));
    }
    let priority = name_of(file.priority);
    lines.push(format!("  Risk        {:.2}, {priority} priority; anomaly {:.2}", file.risk, file.anomaly));
    lines.push(format!("  Platforms   {}", describe_platforms(file)));
    if !file.cves.is_empty() {
        lines.push(format!("  Exploits    {}", file.cves.join(", ")));
    }
    if let Some(explanation) = &file.explanation {
        lines.extend(explanation_lines(explanation.clone()));
    }
    lines.iter().map(|line| printable(line)).collect()
}

/// "Windows; the family x runs on Windows; Y targets Windows, Linux".
pub fn describe_platforms(file: &Attribution) -> String {
    let mut text = platform_list(&file.platforms);
    if let Some(family) = &file.family
        && !file.trace.family.is_empty()
    {
        text += &format!("; the family {family} runs on {}", platform_list(&file.trace.family));
    }
    if let Some(group) = &file.group
        && !file.trace.group.is_empty()
    {
        text += &format!("; {group} targets {}", platform_list(&file.trace.group));
    }
    text
}

/// The candidates other than the group that the model names.
fn other_groups(file: &Attribution) -> Vec<String> {
    let named = if file.group.is_some() { 1 } else { 0 };
    let mut groups = Vec::new();
    for candidate in file.candidates.iter().skip(named) {
        if candidate.probability >= MIN_PROBABILITY {
            groups.push(format!("{} ({:.0}%)", candidate.group, 100.0 * candidate.probability));
        }
    }
    groups
}

fn explanation_lines(mut why: Explanation) -> Vec<String> {
    why.shorten(MAX_CONTRIBUTIONS);
    let mut lines = vec![format!("  Why {}: from {:.3} on no evidence to {:.3}", why.group, why.base, why.prediction)];
    for contribution in &why.contributions {
        lines.push(format!("    {:+.3}  {}", contribution.value, contribution.evidence));
    }
    if !why.nearest.is_empty() {
        lines.push("  Nearest known samples".into());
    }
    for known in &why.nearest {
        let group = known.group.as_deref().unwrap_or("benign");
        lines.push(format!("    {:.3}   {}  {group}", known.similarity, known.sha256));
    }
    lines
}
