//! `OTEL_SERVICE_NAME` and `OTEL_RESOURCE_ATTRIBUTES`.

use percent_encoding::percent_decode_str;

use crate::support::mask::mask;

pub(super) struct Variables {
    service_name: Option<String>,
    /// `key=value,key=value`, percent-encoded.
    attributes: String,
}

impl Variables {
    pub(super) fn read() -> Self {
        let read = |name| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
        Self {
            service_name: read("OTEL_SERVICE_NAME"),
            attributes: read("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default(),
        }
    }

    /// Keys and values. Where a key comes twice, the later one counts.
    pub(super) fn attributes(&self) -> Vec<(String, String)> {
        self.parse(decode)
    }

    /// Masks each value before it is decoded: once `%2F` or `%0A` in a URL's password has become
    /// the character itself, nobody can tell where that password ends.
    pub(super) fn masked_attributes(&self) -> Vec<(String, String)> {
        self.parse(|value| decode(&mask(value)))
    }

    fn parse(&self, read_value: fn(&str) -> String) -> Vec<(String, String)> {
        let listed = (self.attributes.split(','))
            .filter_map(|entry| entry.split_once('='))
            .map(|(key, value)| (decode(key.trim()), read_value(value.trim())));
        // The name comes last, since the specification says that it wins.
        let name = (self.service_name.clone()).map(|name| ("service.name".to_owned(), name));
        listed.chain(name).collect()
    }
}

/// A `%` that starts no escape stays as it is, and so does text that would not decode to UTF-8.
fn decode(text: &str) -> String {
    (percent_decode_str(text).decode_utf8()).map_or_else(|_| text.to_owned(), Into::into)
}
