//! The page of checks.

use maud::{Markup, html};

use super::past::{Earlier, Stretch, in_words};
use super::summary::{Row, Summary};
use crate::health::Status;
use crate::support::text::one_line;

pub(super) fn render(summary: &Summary<'_>) -> Markup {
    let remembers = summary.passing.iter().any(|row| !row.strip.is_empty());
    html! {
        section.verdict.(summary.status.as_str()) {
            span.symbol aria-hidden="true" { (symbol(summary.status)) }
            div { h1 { (summary.headline) } p { (summary.consequence) } }
        }
        @for row in &summary.problems { (problem(row)) }
        @if !summary.passing.is_empty() {
            h2 { "Passing" }
            table.stacked {
                thead { tr { th { "Check" } th { "Reading" } th { "Kind" } th { "Checked" } @if remembers { th { "Last hour" } } } }
                tbody {
                    @for row in &summary.passing {
                        tr {
                            th scope="row" { span.tick aria-hidden="true" { (symbol(row.status)) } (name(&row.key, row.id)) }
                            td { @if let Some(reading) = &row.reading { (one_line(reading)) } }
                            td.muted { (row.kind) }
                            td.muted title=(row.lasted) { @if let Some(read) = &row.read { (read) } }
                            @if remembers { td.hour { (strip(&row.strip)) } }
                        }
                        @if !row.earlier.is_empty() { tr.past { td colspan="5" { (spells(&row.earlier)) } } }
                    }
                }
            }
        }
        @if !summary.turned_off.is_empty() {
            h2 { "Turned off by " code { "OPERABILITY_DISABLE" } }
            table { tbody { @for (key, id) in &summary.turned_off { tr { th scope="row" { (name(key, *id)) } } } } }
        }
    }
}

fn problem(row: &Row<'_>) -> Markup {
    html! {
        article.(row.status.as_str()) {
            h2 { span.badge { span aria-hidden="true" { (symbol(row.status)) " " } (row.status) } " " (name(&row.key, row.id)) }
            @if let Some(output) = row.output {
                p.output { (output.lines().map(one_line).collect::<Vec<_>>().join("\n")) }
            }
            dl {
                div { dt { "Effect" } dd { (row.effect) } }
                div { dt { "How long" } dd { time datetime=(row.since) title={ "since " (row.since) } { (row.lasted) } } }
                @if let Some(reading) = &row.reading { div { dt { "Reading" } dd { (one_line(reading)) } } }
                @if let Some(read) = &row.read { div { dt { "Checked" } dd { (read) } } }
                div { dt { "Kind" } dd { (row.kind) } }
                @if let Some(place) = &row.place { div { dt { "Source" } dd { (place) } } }
            }
            @if !row.strip.is_empty() {
                (strip(&row.strip))
                p.scale aria-hidden="true" { span { "an hour ago" } span { "now" } }
            }
            @if !row.earlier.is_empty() { (spells(&row.earlier)) }
        }
    }
}

fn strip(stretches: &[Stretch]) -> Markup {
    html! {
        @if !stretches.is_empty() {
            div.strip role="img" aria-label=(in_words(stretches)) {
                @for stretch in stretches {
                    span class=[stretch.status.map(Status::as_str)] style={ "flex:" (stretch.minutes) } title=(stretch.title) {}
                }
            }
        }
    }
}

fn spells(earlier: &[Earlier]) -> Markup {
    html! {
        ul.spells {
            @for spell in earlier {
                li.(spell.status.as_str()) {
                    b { (spell.what) } " "
                    time.muted datetime=(spell.start) title={ "from " (spell.start) } { (spell.when) } " "
                    code { (spell.cause) }
                }
            }
        }
    }
}

fn name(key: &str, id: Option<&str>) -> Markup {
    html! { code { (key) } @if let Some(id) = id { " " span.muted { (one_line(id)) } } }
}

/// Each status has a shape and a word, so colour is never the only sign.
fn symbol(status: Status) -> &'static str {
    match status {
        Status::Pass => "✓",
        Status::Warn => "!",
        Status::Fail => "✕",
    }
}
