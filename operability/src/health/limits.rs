//! Makes what a check returned safe to keep, log and serve.

use std::cmp::Reverse;

use serde_json::Value;

use super::Outcome;
use crate::support::mask::{LIMIT, mask, mask_and_cut, names_a_secret};

/// The most entries that one check shows.
const ENTRIES: usize = 100;

/// How deep a reading may nest. YAML writers and readers refuse much deeper documents.
const DEPTH: usize = 16;

/// At least one outcome and at most [`ENTRIES`], with secrets hidden and every text bounded.
pub(super) fn apply(outcomes: Vec<Outcome>) -> Vec<Outcome> {
    let total = outcomes.len();
    let mut kept = outcomes;
    if total > ENTRIES {
        kept.sort_by_key(|outcome| Reverse(outcome.status));
        kept.truncate(ENTRIES);
        kept.shrink_to_fit();
        if let Some(last) = kept.last_mut() {
            *last = Outcome {
                status: last.status,
                ..Outcome::warn("more entries than can be shown")
            }
            .component_id("others")
            .observed(total - ENTRIES + 1, "entries");
            last.output.take_if(|_| last.status == super::Status::Pass);
        }
    } else if total == 0 {
        kept.push(Outcome::pass());
    }
    for outcome in &mut kept {
        for text in [
            &mut outcome.output,
            &mut outcome.unit,
            &mut outcome.component_id,
        ]
        .into_iter()
        .flatten()
        {
            *text = mask_and_cut(text);
        }
        outcome.value = outcome.value.take().map(reading);
    }
    kept
}

fn reading(mut value: Value) -> Value {
    let text = match &value {
        Value::Number(_) | Value::Bool(_) | Value::Null => return value,
        Value::String(text) => return mask_and_cut(text).into(),
        _ => value.to_string(),
    };
    if text.len() > LIMIT {
        return mask_and_cut(&text).into();
    }
    mask_within(&mut value, DEPTH);
    value
}

fn mask_within(value: &mut Value, depth: usize) {
    match value {
        Value::String(text) => *text = mask(text),
        Value::Array(_) | Value::Object(_) if depth == 0 => {
            *value = mask(&value.to_string()).into();
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| mask_within(item, depth - 1)),
        Value::Object(fields) => {
            let masked = std::mem::take(fields).into_iter().map(|(name, mut field)| {
                if names_a_secret(&name) && !field.is_boolean() && !field.is_null() {
                    field = "***".into();
                }
                mask_within(&mut field, depth - 1);
                (mask(&name), field)
            });
            *fields = masked.collect();
        }
        _ => {}
    }
}
