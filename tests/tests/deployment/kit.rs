//! What these tests share.

use std::ffi::OsStr;
use std::net::SocketAddr;
use std::process::Stdio;
use std::time::Duration;

use axum::Router;
use operability::Operability;
use operability_tests::service::{Service, listener};
use tokio::process::Command;

pub(crate) const FIXTURE: &str = env!("CARGO_BIN_EXE_deployed");

/// The key of the fixture's `"unready"` dependency.
pub(crate) const AWKWARD_KEY: &str = "q\" $(HOME) ${HOME} \\ #é\u{2028}\u{fffe}🦀:depth";

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    /// The output of a success.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts an exit with 1, an error that holds `cause`, and no output.
    #[track_caller]
    pub(crate) fn refused(&self, cause: &str) {
        assert_eq!((self.code, &*self.stdout), (Some(1), ""), "{self:?}");
        assert!(self.stderr.contains(cause), "no {cause:?} in {self:?}");
    }
}

pub(crate) async fn run(command: &mut Command) -> Ran {
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
    // Building an image on a busy machine takes longer than anything else that tests wait for.
    let output = tokio::time::timeout(Duration::from_secs(300), output).await;
    let output = output.unwrap_or_else(|_| panic!("{command:?} hangs"));
    let output = output.unwrap_or_else(|error| panic!("can't run {command:?}: {error}"));
    Ran {
        code: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// The fixture, with none of the test's variables.
pub(crate) fn fixture(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    let mut command = Command::new(FIXTURE);
    command.env_clear().args(arguments);
    command
}

/// `deployed operability WORDS`.
pub(crate) fn command(words: &str) -> Command {
    fixture(["operability"].into_iter().chain(words.split_whitespace()))
}

/// One instance on two ports: through `serve`, and through `router` on axum's own server.
pub(crate) async fn both_ways(ops: &Operability, app: Router) -> [SocketAddr; 2] {
    let listener = listener().await;
    let routed = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app.clone().merge(ops.router())).into_future());
    [Service::start(ops, app).await.address, routed]
}

/// Answers every path with `application`.
pub(crate) fn application() -> Router {
    Router::new().fallback(async || "application")
}
