//! The graph's named nodes and typed edges, as a table.

use std::io::{self, Write};

use spoor_files::heading_key;

use super::{Graph, tlsh};
use crate::spreadsheet::Sheet;

impl Graph {
    /// Leaves out the nodes that only a hash stands for, such as bins of sizes and runs of an ssdeep.
    pub fn write_csv(&self, output: impl Write) -> io::Result<()> {
        let mut sheet = Sheet::new(output, &["source_type", "source", "edge", "target_type", "target"])?;
        let mut edges = |source: [&str; 2], edge: &str, kind: &str, targets: &mut dyn Iterator<Item = String>| {
            for target in targets {
                sheet.row(&[source[0], source[1], edge, kind, &target])?;
            }
            io::Result::Ok(())
        };
        for (group, platforms) in self.known.groups.iter().zip(&self.group_platforms) {
            let source = ["group", &group.name];
            edges(source, "targets", "platform", &mut platforms.iter().map(ToString::to_string))?;
            edges(source, "uses", "family", &mut group.software.iter().cloned())?;
        }
        let mut families: Vec<_> = self.family_platforms.iter().collect();
        families.sort_unstable();
        for (family, platforms) in families {
            edges(["family", family], "targets", "platform", &mut platforms.iter().map(ToString::to_string))?;
        }
        for (index, sample) in self.known.samples.iter().enumerate() {
            let source = ["sample", &sample.sha256];
            let group = self.group_of(index).map(|group| self.known.groups[group].name.clone());
            edges(source, "attributed-to", "group", &mut group.into_iter())?;
            edges(source, "variant-of", "family", &mut sample.families.iter().map(|name| heading_key(name)))?;
            edges(source, "detected-on", "platform", &mut sample.platforms.iter().map(ToString::to_string))?;
            edges(source, "exploits", "cve", &mut sample.cves.iter().cloned())?;
            edges(source, "uses", "library", &mut sample.libraries.iter().map(|library| library.name.clone()))?;
            edges(source, "uses", "import", &mut sample.libraries.iter().flat_map(|each| each.functions.clone()))?;
            edges(source, "uses", "api-call", &mut sample.calls.iter().cloned())?;
            edges(source, "uses", "language", &mut sample.languages.iter().cloned())?;
            edges(source, "starts-at", "entry-point", &mut sample.entry_point.iter().map(|at| format!("{at:#x}")))?;
            edges(source, "shows", "behaviour", &mut sample.tags.iter().cloned())?;
            let later = self.near_duplicates(sample, tlsh::SAME).filter(|(other, _)| *other > index);
            edges(
                source,
                "near-duplicate-of",
                "sample",
                &mut later.map(|(other, _)| self.known.samples[other].sha256.clone()),
            )?;
        }
        sheet.finish()
    }
}
