//! `operability status`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use console::Term;
use hyper::header::HeaderValue;
use tokio_rustls::TlsConnector;

use super::values::{read, timeout};
use super::{conclude, print, runtime};
use crate::status::{Client, Report, Target, survey};
use crate::{Error, trust};

const PAUSE: Duration = Duration::from_secs(2);

#[derive(Args)]
#[command(after_help = "\
Example:
  operability status orders-headless.shop.svc:8080

The exit code is 0 if every instance answers and none fails, 1 if not, and 2 if the command could
not run.")]
pub(super) struct Arguments {
    /// HOST:PORT or a URL; a name stands for all its addresses
    // They are read later, since clap would print a password in one.
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,

    /// The bearer token that the service's guard asks for
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true)]
    token: Option<String>,

    /// A file with that token, which keeps it out of the list of processes
    #[arg(long, value_name = "FILE", conflicts_with = "token")]
    token_file: Option<PathBuf>,

    /// Speak TLS to HOST:PORT too, and trust only the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,

    /// The name or IP address in the instances' certificates [default: the target's host]
    #[arg(long, value_name = "NAME")]
    tls_name: Option<String>,

    /// How long a name may take to resolve, and an instance to answer
    #[arg(long, value_name = "TIME", value_parser = timeout, default_value = "3s")]
    timeout: Duration,

    /// Ask again every 2s, until interrupted
    #[arg(long)]
    watch: bool,

    /// Print the report as JSON; with --watch, one line for each round
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub(super) fn run(self) -> Result<ExitCode, Error> {
        let read_target = |text: &String| Target::parse(text, self.tls_ca.is_some());
        let targets = self.targets.iter().map(read_target);
        let targets = targets.collect::<Result<Vec<_>, _>>()?;
        let client = Arc::new(Client {
            authorization: self.authorization()?,
            tls: self.tls(&targets)?,
            tls_name: self
                .tls_name
                .as_deref()
                .map(trust::server_name)
                .transpose()?,
            timeout: self.timeout,
        });
        let runtime = runtime()?;
        let result = self.show(|| runtime.block_on(survey(&targets, &client)));
        // Dropping it would wait for a resolver that hangs.
        runtime.shutdown_background();
        result
    }

    fn show(&self, ask: impl Fn() -> Report) -> Result<ExitCode, Error> {
        loop {
            let report = ask();
            let text = match (self.json, self.watch) {
                (true, true) => report.json().to_string(),
                (true, false) => format!("{:#}", report.json()),
                (false, _) => report.to_string(),
            };
            if !self.watch {
                return conclude(&text, report.passed());
            }
            if !self.json && Term::stdout().is_term() {
                let _ = Term::stdout().clear_screen();
            }
            if !print(&text)? {
                return Ok(ExitCode::from(u8::from(!report.passed())));
            }
            std::thread::sleep(PAUSE);
        }
    }

    fn authorization(&self) -> Result<Option<HeaderValue>, Error> {
        let token = match (&self.token, &self.token_file) {
            (Some(token), _) => token.clone(),
            (_, Some(file)) => String::from_utf8_lossy(&read(file)?).into_owned(),
            (None, None) => return Ok(None),
        };
        let token = token.trim_start_matches('\u{feff}').trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::new(
                "the token is empty, or holds a space or a character that isn't visible ASCII",
            ));
        }
        let value = HeaderValue::try_from(format!("Bearer {token}"));
        value.map(Some).map_err(Error::new)
    }

    fn tls(&self, targets: &[Target]) -> Result<Option<TlsConnector>, Error> {
        let config = match &self.tls_ca {
            Some(file) => trust::only(&read(file)?)
                .map_err(|error| Error::new(format!("--tls-ca {}: {error}", file.display())))?,
            None if targets.iter().any(|target| target.tls) => trust::system()?,
            None if self.tls_name.is_some() => {
                return Err(Error::new("--tls-name needs --tls-ca or an https URL"));
            }
            None => return Ok(None),
        };
        Ok(Some(Arc::new(config).into()))
    }
}
