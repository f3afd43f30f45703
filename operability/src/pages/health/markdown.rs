//! The checks as Markdown that reads well raw.

use std::fmt::Write;

use super::summary::Summary;
use crate::pages::frame::markdown::{code, width};

pub(super) fn render(summary: &Summary<'_>) -> String {
    let mut text = format!("{}. {}\n\n", summary.headline, summary.consequence);
    for row in &summary.problems {
        let _ = write!(
            text,
            "## {} {}\n\n",
            row.status.as_str().to_uppercase(),
            name(&row.key, row.id)
        );
        let facts = [
            ("cause:", row.output.map(code)),
            ("effect:", Some(row.effect.to_owned())),
            ("since:", Some(format!("{} ({})", row.since, row.lasted))),
            ("reading:", row.reading.as_deref().map(code)),
            ("checked:", row.read.clone()),
            ("kind:", Some(row.kind.to_owned())),
            ("source:", row.place.as_deref().map(code)),
        ];
        for (label, fact) in facts
            .into_iter()
            .filter_map(|(label, fact)| Some((label, fact?)))
        {
            let _ = writeln!(text, "- {label:<8} {fact}");
        }
        text.push('\n');
    }
    if !summary.passing.is_empty() {
        text.push_str("## Passing\n\n");
        let names: Vec<_> = (summary.passing.iter())
            .map(|row| name(&row.key, row.id))
            .collect();
        let width = width(names.iter());
        for (row, name) in summary.passing.iter().zip(names) {
            let reading = row.reading.as_deref().map(code).unwrap_or_default();
            let _ = writeln!(
                text,
                "{}",
                format!("- {name:<width$}  {:<10}  {reading}", row.kind).trim_end()
            );
        }
        text.push('\n');
    }
    let rows = summary.problems.iter().chain(&summary.passing);
    for (position, row) in rows.filter(|row| !row.earlier.is_empty()).enumerate() {
        text.push_str(if position == 0 { "## Earlier\n\n" } else { "" });
        let _ = write!(text, "{}\n\n", name(&row.key, row.id));
        for spell in &row.earlier {
            let (what, when, cause) = (&spell.what, &spell.when, code(&spell.cause));
            let _ = writeln!(text, "- {} {what}, until {when}: {cause}", spell.start);
        }
        text.push('\n');
    }
    if !summary.turned_off.is_empty() {
        text.push_str("## Turned off by `OPERABILITY_DISABLE`\n\n");
        for (key, id) in &summary.turned_off {
            let _ = writeln!(text, "- {}", name(key, *id));
        }
        text.push('\n');
    }
    text
}

fn name(key: &str, id: Option<&str>) -> String {
    match id {
        Some(id) => format!("{} {}", code(key), code(id)),
        None => code(key),
    }
}
