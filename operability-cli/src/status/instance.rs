//! What one instance says of itself. All its text is made safe for a terminal here.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::UNIX_EPOCH;

use hyper::StatusCode;
use operability::__tool::{one_line, spell};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::client::{Client, Session};
use super::target::Target;

/// The most characters that are kept of a name, and of a cause.
const NAME: usize = 64;
const CAUSE: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Pass,
    Warn,
    Fail,
}

#[derive(Deserialize)]
struct Health {
    status: Status,
    #[serde(default)]
    checks: BTreeMap<String, Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    /// A check that is turned off has none.
    status: Option<Status>,
    output: Option<String>,
}

/// A check that doesn't pass, by its worst entry.
#[derive(Debug, Serialize)]
pub(super) struct Check {
    pub(super) key: String,
    pub(super) status: Status,
    pub(super) output: Option<String>,
}

/// Whatever it did not tell is `None`.
#[derive(Debug, Default, Serialize)]
pub(super) struct Instance {
    pub(super) target: String,
    pub(super) address: Option<SocketAddr>,
    /// The pod's, or the host's.
    pub(super) name: Option<String>,
    pub(super) version: Option<String>,
    pub(super) revision: Option<String>,
    pub(super) version_differs: bool,
    pub(super) uptime_seconds: Option<u64>,
    pub(super) live: Option<Status>,
    pub(super) ready: Option<Status>,
    pub(super) status: Option<Status>,
    /// Worst first.
    pub(super) checks: Vec<Check>,
    /// Why `status` is not known.
    pub(super) error: Option<String>,
    #[serde(skip)]
    prefix: String,
}

impl Instance {
    fn of(target: &Target) -> Self {
        Self {
            target: one_line(&target.to_string()),
            prefix: one_line(&target.prefix),
            ..Self::default()
        }
    }

    pub(super) fn unresolved(target: &Target, problem: &str) -> Self {
        Self {
            error: Some(clean(problem, CAUSE)),
            ..Self::of(target)
        }
    }

    pub(super) async fn ask(client: &Client, target: &Target, address: SocketAddr) -> Self {
        let mut instance = Self {
            address: Some(address),
            ..Self::of(target)
        };
        let mut session = Session::new(client, target, address);
        let asking = async {
            instance.read_health(&mut session).await?;
            instance.read_identity(&mut session).await;
            Ok(())
        };
        let asked = tokio::time::timeout(client.timeout, asking).await;
        let asked =
            asked.unwrap_or_else(|_| Err(format!("no answer within {}", spell(client.timeout))));
        // A slow scrape costs the uptime, and says nothing of the instance's health.
        let error = asked.err().filter(|_| instance.status.is_none());
        instance.error = error.map(|error| clean(&error, CAUSE));
        instance
    }

    async fn read_health(&mut self, session: &mut Session<'_>) -> Result<(), String> {
        self.live = Some(health(session, "live").await?.status);
        self.ready = Some(health(session, "ready").await?.status);
        let Health { status, checks } = health(session, "status").await?;
        self.status = Some(status);
        for (key, entries) in checks {
            if let Some(worst) = entries.into_iter().rev().max_by_key(|entry| entry.status)
                && let Some(status @ (Status::Warn | Status::Fail)) = worst.status
            {
                self.checks.push(Check {
                    key: clean(&key, CAUSE),
                    status,
                    output: worst.output.map(|output| clean(&output, CAUSE)),
                });
            }
        }
        self.checks
            .sort_by_key(|check| std::cmp::Reverse(check.status));
        Ok(())
    }

    async fn read_identity(&mut self, session: &mut Session<'_>) -> Option<()> {
        let (_, info) = session.get("info").await.ok()?;
        let info: Value = serde_json::from_slice(&info).ok()?;
        let text = |path: &str| Some(clean(info.pointer(path)?.as_str()?, NAME));
        self.name = text("/k8s/pod/name").or_else(|| text("/host/name"));
        (self.version, self.revision) = (text("/service/version"), text("/vcs/ref/head/revision"));

        let start = start_time(&session.get("metrics").await.ok()?.1)?;
        self.uptime_seconds = Some(UNIX_EPOCH.elapsed().ok()?.as_secs().saturating_sub(start));
        Some(())
    }

    /// Its address, or the target if that has none.
    pub(super) fn label(&self) -> String {
        let at = |address| format!("{address}{}", self.prefix);
        self.address.map_or_else(|| self.target.clone(), at)
    }

    pub(super) fn passes(&self) -> bool {
        let passes = |status: &Option<Status>| status.is_some_and(|it| it != Status::Fail);
        [self.live, self.ready, self.status].iter().all(passes)
    }
}

async fn health(session: &mut Session<'_>, endpoint: &str) -> Result<Health, String> {
    let (code, body) = session.get(endpoint).await?;
    if let (Ok(health), StatusCode::OK | StatusCode::SERVICE_UNAVAILABLE) =
        (serde_json::from_slice(&body), code)
    {
        return Ok(health);
    }
    let problem: Value = serde_json::from_slice(&body).unwrap_or_default();
    let why = match (code, problem["detail"].as_str()) {
        (StatusCode::UNAUTHORIZED, _) => "give the guard's token with --token or --token-file",
        (_, Some(detail)) => detail,
        (_, None) => "that is no health document",
    };
    Err(format!("/-/{endpoint} answers {}: {why}", code.as_u16()))
}

/// In Unix time, from Prometheus text.
fn start_time(metrics: &[u8]) -> Option<u64> {
    let mut lines = std::str::from_utf8(metrics).ok()?.lines();
    let value = lines.find_map(|line| line.strip_prefix("process_start_time_seconds "))?;
    let start = std::time::Duration::try_from_secs_f64(value.trim().parse().ok()?);
    Some(start.ok()?.as_secs())
}

fn clean(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => one_line(&text[..end]) + "...",
        None => one_line(text),
    }
}
