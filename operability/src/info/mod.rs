//! The OpenTelemetry Resource that says what this service is.

mod nest;
mod secrets;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use opentelemetry::{Array, Key, KeyValue};
use opentelemetry_sdk::Resource;
use serde_json::Value;

use crate::support::sync::lock;
pub(crate) use nest::nest;

/// What the program knows of itself.
#[derive(Debug, Default)]
pub(crate) struct Service {
    pub(crate) name: Option<String>,
    pub(crate) version: Option<String>,
    pub(crate) commit: Option<String>,
}

/// The Resource's attributes that may be shown. No value is an object.
pub(crate) type Attributes = BTreeMap<String, Value>;

pub(crate) struct Info {
    service: Service,
    /// Detected on first use, since `main` may load a `.env` file first.
    current: Mutex<Option<(Resource, Arc<Attributes>)>>,
}

impl Info {
    pub(crate) fn new(service: Service) -> Self {
        Self {
            service,
            current: Mutex::default(),
        }
    }

    fn current(&self) -> (Resource, Arc<Attributes>) {
        lock(&self.current)
            .get_or_insert_with(|| with_attributes(self.detect()))
            .clone()
    }

    pub(crate) fn attributes(&self) -> Arc<Attributes> {
        self.current().1
    }

    #[cfg(feature = "opentelemetry-0_33")]
    pub(crate) fn resource(&self) -> Resource {
        self.current().0
    }

    #[cfg(feature = "opentelemetry-0_33")]
    pub(crate) fn set_resource(&self, resource: Resource) {
        *lock(&self.current) = Some(with_attributes(resource));
    }

    /// The SDK reads the `OTEL_*` variables, and ours fill in what they leave unsaid.
    fn detect(&self) -> Resource {
        let detected = Resource::builder().build();
        let unsaid = |key: &'static str| {
            detected.get_ref(&Key::new(key)).is_none_or(|value| {
                let text = value.as_str();
                text.trim().is_empty() || text.starts_with("unknown_service")
            })
        };
        let ours = [
            ("service.name", self.service.name.clone()),
            ("service.version", self.service.version.clone()),
            (
                "service.instance.id",
                Some(uuid::Uuid::new_v4().to_string()),
            ),
            ("process.runtime.name", Some("rustc".to_owned())),
            (
                "process.runtime.version",
                Some(env!("RUSTC_VERSION").to_owned()),
            ),
            ("vcs.ref.head.revision", self.service.commit.clone()),
        ];
        let ours = ours
            .into_iter()
            .filter(|(key, _)| unsaid(key))
            .filter_map(|(key, value)| Some(KeyValue::new(key, value?)));
        Resource::builder().with_attributes(ours).build()
    }
}

fn with_attributes(resource: Resource) -> (Resource, Arc<Attributes>) {
    let shown = resource
        .iter()
        .filter(|(key, _)| !secrets::can_hold_one(key.as_str()));
    let attributes = shown
        .map(|(key, value)| (key.to_string(), to_json(value)))
        .collect();
    (resource, Arc::new(attributes))
}

fn to_json(value: &opentelemetry::Value) -> Value {
    use opentelemetry::Value::{Array as List, Bool, F64, I64};
    let text = |text: &str| Value::from(crate::support::mask::mask(text));
    let float = |number: f64| {
        if number.is_finite() {
            number.into()
        } else {
            text(&number.to_string())
        }
    };
    match value {
        Bool(flag) => (*flag).into(),
        I64(number) => (*number).into(),
        F64(number) => float(*number),
        List(Array::Bool(flags)) => flags.as_slice().into(),
        List(Array::I64(numbers)) => numbers.as_slice().into(),
        List(Array::F64(numbers)) => numbers.iter().copied().map(float).collect(),
        List(Array::String(texts)) => texts.iter().map(|item| text(item.as_str())).collect(),
        other => text(&other.as_str()),
    }
}
