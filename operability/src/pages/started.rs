//! `/-/started`: whether start-up has ended.

use maud::{Markup, html};
use serde::Serialize;
use serde_json::json;

use super::catalog::Endpoint;
use super::document::Document;

pub(crate) struct Started(pub(crate) bool);

impl Started {
    fn status(&self) -> &'static str {
        if self.0 { "pass" } else { "fail" }
    }

    /// A symbol, a headline, and what it means.
    fn words(&self) -> [&'static str; 3] {
        if self.0 {
            [
                "✓",
                "Started",
                "Start-up has ended, whatever the checks say.",
            ]
        } else {
            ["✕", "Starting", "The service has yet to call serve or run."]
        }
    }
}

impl Document for Started {
    fn endpoint(&self) -> Endpoint {
        Endpoint::Started
    }

    fn data(&self) -> impl Serialize {
        json!({ "status": self.status() })
    }

    fn html(&self) -> Markup {
        let [symbol, headline, meaning] = self.words();
        html! {
            section.verdict.(self.status()) {
                span.symbol aria-hidden="true" { (symbol) }
                div { h1 { (headline) } p { (meaning) } }
            }
        }
    }

    fn markdown(&self) -> String {
        let [_, headline, meaning] = self.words();
        format!("{headline}. {meaning}\n\n")
    }

    fn verdict(&self) -> Option<&'static str> {
        Some(self.status())
    }
}
