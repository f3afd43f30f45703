//! The prefix of a nested service or fallback, for which axum sets no `MatchedPath`.
//!
//! A prefix always comes from the router's own templates, and never from the request's path.

use std::borrow::Cow;
use std::sync::LazyLock;

use axum::body::Body;
use axum::extract::MatchedPath;
use axum::http::{Extensions, Request};
use axum::routing::any;
use axum::{Extension, Router};
use futures_util::FutureExt;
use tower::ServiceExt;

/// How axum ends the template of a fallback.
const FALLBACK: &str = "/{*__private__axum_fallback}";

/// The prefixes under which a router has nested fallbacks, the longest first.
#[derive(Debug, Default)]
pub(super) struct Fallbacks(Vec<String>);

impl Fallbacks {
    /// A router shows them in its `Debug` form only. If axum changes that, none is found.
    pub(super) fn of(router: &Router) -> Self {
        let text = format!("{router:?}");
        let prefixes = text
            .split('"')
            .filter_map(|quoted| quoted.strip_suffix(FALLBACK));
        let mut prefixes: Vec<_> = prefixes
            .filter(|prefix| prefix.starts_with('/'))
            .map(str::to_owned)
            .collect();
        // As in the router, a fixed segment wins over a parameter.
        prefixes.sort_by_key(|prefix| {
            (
                usize::MAX - prefix.matches('/').count(),
                prefix.matches('{').count(),
                prefix.clone(),
            )
        });
        Self(prefixes)
    }

    /// The template or the prefix of a request's route, or nothing.
    pub(super) fn route_of<'a, B>(&'a self, request: &'a Request<B>) -> Cow<'a, str> {
        if let Some(template) = request.extensions().get::<MatchedPath>() {
            return template.as_str().into();
        }
        let fallback = || self.prefix_of(request.uri().path()).unwrap_or_default();
        service_prefix(request.extensions()).map_or_else(|| fallback().into(), Cow::Owned)
    }

    fn prefix_of(&self, path: &str) -> Option<&str> {
        let covers = |prefix: &&String| {
            let mut segments = path.split('/');
            prefix.split('/').all(|wanted| {
                segments
                    .next()
                    .is_some_and(|given| given == wanted || wanted.contains('{'))
            })
        };
        self.0.iter().find(covers).map(String::as_str)
    }
}

/// The prefix of the `nest_service` that a request is on its way to.
///
/// axum keeps it in a private extension, and puts it before the template of any router further in.
/// So this shows the request's extensions to a router with the one route `/`.
fn service_prefix(extensions: &Extensions) -> Option<String> {
    static MIRROR: LazyLock<Router> =
        LazyLock::new(|| Router::new().route("/", any(async |path: MatchedPath| Extension(path))));
    if extensions.is_empty() {
        return None;
    }
    let mut request = Request::new(Body::empty());
    request.extensions_mut().clone_from(extensions);
    let Ok(response) = MIRROR.clone().oneshot(request).now_or_never()?;
    let prefix = response
        .extensions()
        .get::<MatchedPath>()?
        .as_str()
        .trim_end_matches('/');
    (!prefix.is_empty()).then(|| prefix.to_owned())
}
