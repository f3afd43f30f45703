//! Turns dotted keys into nested objects.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::Attributes;

/// Below this depth keys stay dotted, since readers refuse very deep documents.
const DEPTH: usize = 12;

/// Joining the keys on the way to each leaf gives back `attributes`.
///
/// A key that is also a prefix stays a leaf, and the longer keys stay dotted beside it.
pub(crate) fn nest(attributes: &Attributes) -> Value {
    level(
        &attributes
            .iter()
            .map(|(key, value)| (key.as_str(), value))
            .collect(),
        DEPTH,
    )
}

fn level(entries: &BTreeMap<&str, &Value>, depth: usize) -> Value {
    let mut object = Map::new();
    let mut groups: BTreeMap<&str, BTreeMap<&str, &Value>> = BTreeMap::new();
    for (&key, &value) in entries {
        match key.split_once('.') {
            Some((head, rest))
                if depth > 0
                    && !head.is_empty()
                    && !rest.is_empty()
                    && !entries.contains_key(head) =>
            {
                groups.entry(head).or_default().insert(rest, value);
            }
            _ => drop(object.insert(key.to_owned(), value.clone())),
        }
    }
    object.extend(
        groups
            .iter()
            .map(|(head, group)| ((*head).to_owned(), level(group, depth - 1))),
    );
    Value::Object(object)
}
