//! Groups, their aliases, their software and its platforms, from ATT&CK and the MISP galaxy.

mod sources;

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

pub use sources::{CatalogueError, CatalogueLoader};
use spoor_files::heading_key;
use spoor_types::malware::Platforms;

use crate::spreadsheet::Sheet;

#[derive(Debug, Default)]
pub struct Catalogue {
    pub actors: Vec<Actor>,
    pub software: Vec<Software>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Actor {
    pub name: String,
    pub attack_id: Option<String>,
    pub galaxy_id: Option<String>,
    pub aliases: BTreeSet<String>,
    pub country: Option<String>,
    /// Places in the catalogue's list.
    pub software: BTreeSet<usize>,
    /// Those of its malware. Public tools run everywhere, and say nothing of a group.
    pub platforms: Platforms,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Software {
    pub name: String,
    pub aliases: Vec<String>,
    pub platforms: Platforms,
}

impl Software {
    /// Its names, as antivirus labels would spell them.
    pub(crate) fn keys(&self) -> BTreeSet<String> {
        self.aliases.iter().chain([&self.name]).map(|name| heading_key(name)).collect()
    }
}

impl Actor {
    fn has_alias(&self, key: &str) -> bool {
        self.aliases.iter().any(|alias| heading_key(alias) == key)
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

impl Catalogue {
    /// By its name, or by an alias that no other actor has.
    pub fn actor(&self, name: &str) -> Option<&Actor> {
        let key = heading_key(name);
        let named = self.actors.iter().find(|actor| heading_key(&actor.name) == key);
        named.or_else(|| only(self.actors.iter().filter(|actor| actor.has_alias(&key))))
    }

    /// An actor of the galaxy joins an ATT&CK group that has its name. Failing that, they join if one's name is the
    /// other's alias and neither has another such match. Vendors draw groups differently, so a shared alias joins nothing.
    fn merge(&mut self, galaxy: Vec<Actor>) {
        let keys = |actors: &[Actor]| -> Vec<(String, BTreeSet<String>)> {
            let aliases = |actor: &Actor| actor.aliases.iter().map(|alias| heading_key(alias)).collect();
            actors.iter().map(|actor| (heading_key(&actor.name), aliases(actor))).collect()
        };
        let (ours, theirs) = (keys(&self.actors), keys(&galaxy));
        let pairs = || (0..ours.len()).flat_map(|group| (0..theirs.len()).map(move |actor| (group, actor)));
        let same: Vec<_> = pairs().filter(|&(group, actor)| ours[group].0 == theirs[actor].0).collect();
        let rivals =
            |pairs: &[(usize, usize)], (group, actor)| pairs.iter().filter(|p| p.0 == group || p.1 == actor).count();
        let aliased = |&(group, actor): &(usize, usize)| {
            ours[group].1.contains(&theirs[actor].0) || theirs[actor].1.contains(&ours[group].0)
        };
        let likely: Vec<_> = pairs().filter(aliased).filter(|&pair| rivals(&same, pair) == 0).collect();
        let sure = same.iter().chain(likely.iter().filter(|&&pair| rivals(&likely, pair) == 1));
        let matches: BTreeMap<usize, usize> = sure.map(|&(group, actor)| (actor, group)).collect();

        for (index, actor) in galaxy.into_iter().enumerate() {
            let Some(&group) = matches.get(&index) else {
                self.actors.push(actor);
                continue;
            };
            let group = &mut self.actors[group];
            group.aliases.extend(actor.aliases.into_iter().chain([actor.name]));
            (group.galaxy_id, group.country) = (actor.galaxy_id, actor.country);
        }
        self.actors.iter_mut().for_each(|actor| _ = actor.aliases.remove(&actor.name));
        self.actors.sort_by_cached_key(|actor| (actor.attack_id.is_none(), actor.name.to_lowercase()));
    }

    #[cfg(feature = "fit")]
    pub(crate) fn family_platforms(&self) -> BTreeMap<String, Platforms> {
        let mut families: BTreeMap<String, Platforms> = BTreeMap::new();
        for software in &self.software {
            software.keys().into_iter().for_each(|key| families.entry(key).or_default().extend(&software.platforms));
        }
        families
    }

    /// One row for each actor.
    pub fn write_csv(&self, output: impl Write) -> io::Result<()> {
        let headings = ["group", "attack_id", "galaxy_id", "country", "aliases", "software", "platforms"];
        let mut sheet = Sheet::new(output, &headings)?;
        for actor in &self.actors {
            let [attack_id, galaxy_id, country] =
                [&actor.attack_id, &actor.galaxy_id, &actor.country].map(|cell| cell.as_deref().unwrap_or_default());
            let [aliases, software, platforms] = [
                actor.aliases.iter().cloned().collect::<Vec<_>>(),
                actor.software.iter().map(|&software| self.software[software].name.clone()).collect(),
                actor.platforms.iter().map(ToString::to_string).collect(),
            ]
            .map(|names| names.join("|"));
            sheet.row(&[&actor.name, attack_id, galaxy_id, country, &aliases, &software, &platforms])?;
        }
        sheet.finish()
    }
}
