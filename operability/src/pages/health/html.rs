//! The page of checks.

use maud::{Markup, html};

use super::summary::{Row, Summary};
use crate::health::Status;
use crate::support::text::one_line;

pub(super) fn render(summary: &Summary<'_>) -> Markup {
    html! {
        section.verdict.(summary.status.as_str()) {
            span.symbol aria-hidden="true" { (symbol(summary.status)) }
            div { h1 { (summary.headline) } p { (summary.consequence) } }
        }
        @for row in &summary.problems { (problem(row)) }
        @if !summary.passing.is_empty() {
            h2 { "Passing" }
            table.stacked {
                thead { tr { th { "Check" } th { "Reading" } th { "Kind" } th { "Checked" } } }
                tbody {
                    @for row in &summary.passing {
                        tr {
                            th scope="row" { span.tick aria-hidden="true" { (symbol(row.status)) } (name(&row.key, row.id)) }
                            td { @if let Some(reading) = &row.reading { (one_line(reading)) } }
                            td.muted { (row.kind) }
                            td.muted title=(row.lasted) { @if let Some(read) = &row.read { (read) } }
                        }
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
