//! The endpoints, and the media types that each one offers.

use axum::http::HeaderValue;

use crate::health::View;

pub(crate) const ALIASES: [(&str, View); 2] = [("/healthz", View::Live), ("/readyz", View::Ready)];

/// Whether infrastructure asks for `path`, rather than one of the application's clients.
pub(crate) fn is_probe_path(path: &str) -> bool {
    Endpoint::at(path).is_some()
        || ALIASES.iter().any(|(alias, _)| *alias == path)
        || path.starts_with("/grpc.health.v1.Health/")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Endpoint {
    Index,
    Health(View),
    Started,
    Info,
    Metrics,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    Yaml,
    Html,
    Markdown,
    Prometheus,
    OpenMetrics,
}

impl Format {
    pub(crate) const COUNT: usize = Self::OpenMetrics as usize + 1;
}

#[derive(Debug)]
pub(crate) struct Offer {
    pub(crate) media_type: &'static str,
    pub(crate) content_type: HeaderValue,
    pub(crate) format: Format,
}

macro_rules! offer {
    ($format:ident, $media_type:literal $(, $parameters:literal)?) => {
        Offer {
            media_type: $media_type,
            content_type: HeaderValue::from_static(concat!($media_type $(, $parameters)?)),
            format: Format::$format,
        }
    };
}

static HEALTH_JSON: Offer = offer!(Json, "application/health+json");
static HEALTH_YAML: Offer = offer!(Yaml, "application/health+yaml");
static HAL_JSON: Offer = offer!(Json, "application/hal+json");
static HAL_YAML: Offer = offer!(Yaml, "application/hal+yaml");
static JSON: Offer = offer!(Json, "application/json");
static YAML: Offer = offer!(Yaml, "application/yaml");
static HTML: Offer = offer!(Html, "text/html", "; charset=utf-8");
static MARKDOWN: Offer = offer!(Markdown, "text/markdown", "; charset=utf-8");
static PLAIN: Offer = offer!(Markdown, "text/plain", "; charset=utf-8");
static PROMETHEUS: Offer = offer!(Prometheus, "text/plain", "; version=0.0.4; charset=utf-8");
static OPENMETRICS: Offer = offer!(
    OpenMetrics,
    "application/openmetrics-text",
    "; version=1.0.0; charset=utf-8"
);

/// An endpoint's offers in order of preference, its default first.
pub(crate) type Offers = (&'static Offer, &'static [&'static Offer]);

impl Endpoint {
    pub(crate) const ALL: [Self; 7] = [
        Self::Index,
        Self::Health(View::Live),
        Self::Health(View::Ready),
        Self::Started,
        Self::Health(View::Status),
        Self::Info,
        Self::Metrics,
    ];

    #[inline]
    pub(crate) fn at(path: &str) -> Option<Self> {
        if path == "/-" {
            Some(Self::Index)
        } else {
            Self::ALL
                .into_iter()
                .find(|endpoint| endpoint.path() == path)
        }
    }

    /// Whether a platform asks it for a verdict, which every caller gets.
    #[inline]
    pub(crate) fn is_probe(self) -> bool {
        matches!(self, Self::Health(View::Live | View::Ready) | Self::Started)
    }

    pub(crate) const fn path(self) -> &'static str {
        match self {
            Self::Index => "/-/",
            Self::Health(View::Live) => "/-/live",
            Self::Health(View::Ready) => "/-/ready",
            Self::Started => "/-/started",
            Self::Health(View::Status) => "/-/status",
            Self::Info => "/-/info",
            Self::Metrics => "/-/metrics",
        }
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Index => "Index",
            Self::Health(View::Live) => "Live",
            Self::Health(View::Ready) => "Ready",
            Self::Started => "Started",
            Self::Health(View::Status) => "Status",
            Self::Info => "Info",
            Self::Metrics => "Metrics",
        }
    }

    pub(crate) fn purpose(self) -> &'static str {
        match self {
            Self::Index => "The endpoints of this instance",
            Self::Health(View::Live) => "Whether to keep this process, or restart it",
            Self::Health(View::Ready) => "Whether to send this instance traffic",
            Self::Started => "Whether start-up has ended",
            Self::Health(View::Status) => "Every check, for people and dashboards",
            Self::Info => "What is running, and where",
            Self::Metrics => "Current metrics",
        }
    }

    #[inline]
    pub(crate) fn offers(self) -> Offers {
        static INDEX: [&Offer; 6] = [&JSON, &HAL_YAML, &YAML, &HTML, &MARKDOWN, &PLAIN];
        static HEALTH: [&Offer; 6] = [&JSON, &HEALTH_YAML, &YAML, &HTML, &MARKDOWN, &PLAIN];
        static INFO: [&Offer; 4] = [&YAML, &HTML, &MARKDOWN, &PLAIN];
        static METRICS: [&Offer; 5] = [&JSON, &YAML, &HTML, &MARKDOWN, &OPENMETRICS];
        match self {
            Self::Index => (&HAL_JSON, &INDEX),
            Self::Health(_) | Self::Started => (&HEALTH_JSON, &HEALTH),
            Self::Info => (&JSON, &INFO),
            Self::Metrics => (&PROMETHEUS, &METRICS),
        }
    }

    /// The `application/*` types, which the pages list.
    pub(crate) fn data_types(self) -> impl Iterator<Item = &'static str> {
        let (default, others) = self.offers();
        let media_types = std::iter::once(default)
            .chain(others.iter().copied())
            .map(|offer| offer.media_type);
        media_types.filter(|media_type| media_type.starts_with("application/"))
    }
}
