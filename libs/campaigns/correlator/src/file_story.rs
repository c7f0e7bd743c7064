//! Tells what the malware model says of a file.

use spoor_assessment::{Attribution, platform_list};
use spoor_text::{name_of, printable};

/// Lines for a terminal.
pub fn file_as_text(file: &Attribution) -> Vec<String> {
    let others = file.candidates.iter().skip(usize::from(file.group.is_some())).filter(|each| each.probability >= 0.01);
    let others: Vec<String> = others.map(|each| format!("{} ({:.0}%)", each.group, 100.0 * each.probability)).collect();
    let mut lines = vec![format!("File {}", file.sha256), format!("  Group       {}", file.verdict())];
    lines.extend((!others.is_empty()).then(|| format!("  Perhaps     {}", others.join(", "))));
    lines.push(format!(
        "  Risk        {:.2}, {} priority; anomaly {:.2}",
        file.risk,
        name_of(file.priority),
        file.anomaly
    ));
    lines.push(format!("  Platforms   {}", platforms(file)));
    lines.extend((!file.cves.is_empty()).then(|| format!("  Exploits    {}", file.cves.join(", "))));
    if let Some(mut why) = file.explanation.clone() {
        why.shorten(10);
        lines.push(format!("  Why {}: from {:.3} on no evidence to {:.3}", why.group, why.base, why.prediction));
        lines.extend(why.contributions.iter().map(|each| format!("    {:+.3}  {}", each.value, each.evidence)));
        lines.extend((!why.nearest.is_empty()).then(|| "  Nearest known samples".into()));
        for known in &why.nearest {
            let group = known.group.as_deref().unwrap_or("benign");
            lines.push(format!("    {:.3}   {}  {group}", known.similarity, known.sha256));
        }
    }
    lines.iter().map(|line| printable(line)).collect()
}

/// "Windows; the family x runs on Windows; Y targets Windows, Linux".
pub fn platforms(file: &Attribution) -> String {
    let traced =
        [(&file.family, "the family ", "runs on", &file.trace.family), (&file.group, "", "targets", &file.trace.group)];
    let traced = traced.into_iter().filter(|(.., platforms)| !platforms.is_empty()).filter_map(
        |(name, what, verb, platforms)| Some(format!("; {what}{} {verb} {}", name.as_ref()?, platform_list(platforms))),
    );
    platform_list(&file.platforms) + &traced.collect::<String>()
}
