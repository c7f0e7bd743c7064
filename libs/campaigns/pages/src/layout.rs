//! What surrounds every view.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::Medium;

pub const STYLE: &str = include_str!("console.css");

fn brand() -> Markup {
    html! {
        span.brand {
            svg viewBox="0 0 24 24" aria-hidden="true" {
                path d="M4 19 10 11l5 4 5-10" {}
                @for (x, y) in [(4, 19), (10, 11), (15, 15), (20, 5)] { circle cx=(x) cy=(y) r="2.4" {} }
            }
            "Spoor"
        }
    }
}

fn document(title: &str, medium: Medium, body: Markup) -> String {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Spoor" }
                link rel="icon" href="data:,";
                @if medium == Medium::File {
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                    style { (PreEscaped(STYLE)) }
                } @else {
                    link rel="stylesheet" href="/console.css";
                }
            }
            body { (body) }
        }
    }
    .into_string()
}

/// A page with no navigation, for whoever may not be signed in.
fn bare(title: &str, content: Markup) -> String {
    document(title, Medium::ReadOnly, html! { main.alone { section.card { (brand()) h1 { (title) } (content) } } })
}

pub fn sign_in_page(mistake: Option<&str>) -> String {
    bare(
        "Sign in",
        html! {
            form method="post" action="/sign-in" {
                label { "Token" input type="password" name="token" autocomplete="current-password" required autofocus; }
                @if let Some(mistake) = mistake { p.problem role="alert" { (mistake) } }
                button.primary { "Sign in" }
            }
        },
    )
}

pub fn error_page(message: &str, campaign_page: Option<&str>) -> String {
    let content = html! {
        p.problem { (message) }
        @if let Some(path) = campaign_page { p { a href=(path) { "Back to the campaign" } } }
        a href="/" { "Back to the queue" }
    };
    bare("That did not work", content)
}

/// A view as a page of the console, with `section` marked in its navigation.
pub fn console_page(tenant: &str, actor: &str, section: &str, content: Markup) -> String {
    let sections = [("Queue", "/"), ("Response", "/audit"), ("Suppressions", "/suppressions"), ("Health", "/health")];
    let body = html! {
        header.top {
            (brand()) span.tenant { (tenant) }
            nav { @for (name, path) in sections { a href=(path) aria-current=[(name == section).then_some("page")] { (name) } } }
            form action="/hosts" role="search" { input name="address" placeholder="Find a host by address" aria-label="Host address" required; }
            span.muted { (actor) }
            form method="post" action="/sign-out" { button { "Sign out" } }
        }
        main { (content) }
    };
    document(&format!("{section} · {tenant}"), Medium::ReadOnly, body)
}

/// Every view in one page. The one that the address names is shown, or else the first.
pub(crate) fn file(tenant: &str, views: &[(String, Markup)]) -> String {
    let body = html! {
        header.top {
            (brand()) span.tenant { (tenant) }
            nav { a href="#open" { "Queue" } a href="#health" { "Health" } }
        }
        main.file { @for (id, view) in views { div.view id=(id) { (view) } } }
    };
    document(&format!("Report · {tenant}"), Medium::File, body)
}
