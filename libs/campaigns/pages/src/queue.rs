//! The queue of campaigns in one state.

use std::collections::BTreeMap;

use maud::{Markup, html};
use spoor_api::{Page, QueueItem, State};
use spoor_text::name_of;

use crate::{Medium, widgets as w};

pub fn view(state: State, page: &Page<QueueItem>, counts: &BTreeMap<State, u64>, medium: Medium) -> Markup {
    let prefix = if medium == Medium::File { "#" } else { "/?state=" };
    html! {
        h1 { "Campaigns" }
        nav.tabs {
            @for (each, count) in counts {
                a href={ (prefix) (name_of(each)) } aria-current=[(*each == state).then_some("page")] { (w::words(each)) span { (count) } }
            }
        }
        section.card {
            (rows(&page.items, medium))
            @match &page.next {
                Some(_) if medium == Medium::File => p.muted { "The report holds the first " (page.items.len()) "." },
                Some(next) => p { a href={ "/?state=" (name_of(state)) "&cursor=" (next) } { "Next page" } },
                None => {},
            }
        }
    }
}

pub(crate) fn rows(items: &[QueueItem], medium: Medium) -> Markup {
    w::table(
        &["Priority", "Campaign", "Hosts", "Score", "Last activity"],
        "Nothing here.",
        html! {
            @for item in items {
                @let (first_seen, last_seen) = item.seen();
                tr {
                    td.nowrap { span class={ "priority " (name_of(item.severity)) } { (item.priority) } (w::badge(item.severity)) }
                    td { a.story href=(medium.campaign_link(&item.id)) { (item.summary) } div { (w::stages(&item.stages)) } }
                    td.nowrap {
                        @for asset in item.assets.iter().take(3) {
                            div { a.mono href=(medium.host_link(asset.host)) { (asset.host.to_string()) } " " span.muted { (asset.name) } }
                        }
                        @if item.assets.len() > 3 { span.muted { "and " (item.assets.len() - 3) " more" } }
                    }
                    td { (format!("{:.2}", item.score)) }
                    td.nowrap { (w::time(last_seen)) div.muted { (w::words(item.state)) ", over " (w::span(first_seen, last_seen)) } }
                }
            }
        },
    )
}
