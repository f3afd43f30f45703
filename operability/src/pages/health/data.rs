//! The `application/health+json` document, after draft-inadarei-api-health-check-06.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::Checks;
use crate::health::history::Spell;
use crate::pages::frame::timestamp;

#[derive(Serialize)]
pub(super) struct Health<'a> {
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    checks: Option<BTreeMap<String, Vec<Entry<'a>>>>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    /// A check that is turned off has none: it neither passes nor is a concern.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    disabled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    component_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    component_type: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observed_value: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observed_unit: Option<&'a str>,
    /// What a reading in percent is a share of. The format lets an entry have keys of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    recent: Vec<Recent<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Recent<'a> {
    status: &'static str,
    start: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    end: Option<String>,
    cause: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    component_id: Option<&'a str>,
}

impl<'a> Recent<'a> {
    fn new((spell, component_id): (&'a Spell, Option<&'a str>)) -> Self {
        Self {
            status: spell.status.as_str(),
            start: timestamp(spell.start),
            end: spell.end.map(timestamp),
            cause: &spell.cause,
            component_id,
        }
    }
}

impl<'a> Health<'a> {
    pub(super) fn new(source: &'a Checks) -> Self {
        let mut checks: BTreeMap<String, Vec<Entry<'a>>> = BTreeMap::new();
        for check in &source.report.checks {
            checks.entry(check.about.key()).or_default().extend(
                check
                    .entries
                    .iter()
                    .enumerate()
                    .map(|(index, entry)| Entry {
                        status: Some(entry.status.as_str()),
                        disabled: false,
                        component_id: entry.component_id.as_deref(),
                        component_type: check.about.component_type.as_deref(),
                        observed_value: entry.observed_value(),
                        observed_unit: entry.observed_unit(),
                        limit: entry.limit.as_deref(),
                        output: entry.output(),
                        time: check.time.map(timestamp),
                        recent: check.recent(index).map(Recent::new).collect(),
                    }),
            );
        }
        for (about, id) in &source.report.turned_off {
            checks.entry(about.key()).or_default().push(Entry {
                disabled: true,
                component_id: id.as_deref(),
                component_type: about.component_type.as_deref(),
                output: Some("turned off by OPERABILITY_DISABLE"),
                ..Entry::default()
            });
        }
        Self {
            status: source.report.status.as_str(),
            checks: (!source.withheld).then_some(checks),
        }
    }
}
