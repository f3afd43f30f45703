//! Reads what a probe asks, whichever way it asks.

use operability::__tool::read_probe;
use serde_json::Value;

use super::environment::Environment;
use super::field::{Field, Malformed};
use super::shell::{self, Command};
use super::workload::Container;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Startup,
    Liveness,
    Readiness,
}

impl Purpose {
    pub(super) const ALL: [Self; 3] = [Self::Startup, Self::Liveness, Self::Readiness];

    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Startup => "startupProbe",
            Self::Liveness => "livenessProbe",
            Self::Readiness => "readinessProbe",
        }
    }
}

pub(super) enum Question {
    /// An HTTP path, without its query.
    Path(String),
    /// `operability probe`, with `live`, `ready` or `started`.
    Command(&'static str),
    /// The name of a gRPC service.
    Grpc(String),
    Tcp,
    /// A command that can't run, with the reason and the remedy.
    Broken(String, &'static str),
    /// A command that is not ours.
    Unknown,
}

pub(super) struct Probe {
    pub(super) question: Question,
    /// The field that holds the question.
    pub(super) field: String,
    /// The port and its field, if the manifest should show them.
    pub(super) port: Option<(Value, String)>,
}

/// Whether a probe of the container mentions `/-/` or `operability probe`.
pub(super) fn asks_ours(container: &Container<'_>) -> bool {
    Purpose::ALL.into_iter().any(|purpose| {
        let probe = container.field.at(purpose.key());
        let path = probe.at("httpGet.path").text().unwrap_or_default();
        let command = probe.at("exec.command").items();
        let words = command.iter().filter_map(Field::text);
        let words: Vec<_> = words.flat_map(str::split_whitespace).collect();
        path.trim().trim_start_matches('/').split('/').next() == Some("-")
            || (words.iter()).any(|word| path_of(word).is_some_and(|it| it.starts_with("/-/")))
            || (words.windows(2)).any(|two| two[0].ends_with("operability") && two[1] == "probe")
    })
}

impl Probe {
    pub(super) fn read(probe: &Field<'_>, environment: &Environment) -> Result<Self, Malformed> {
        let with_port = |handler: &Field<'_>, question, field: String| {
            let port = handler.at("port");
            Self {
                question,
                field,
                port: Some((port.value.clone(), port.path)),
            }
        };
        if let Some(http) = probe.get("httpGet") {
            let path = http.at("path");
            let question = Question::Path(as_requested(path.string()?));
            Ok(with_port(&http, question, path.path))
        } else if let Some(grpc) = probe.get("grpc") {
            let service = grpc.at("service");
            let question = Question::Grpc(service.string()?.to_owned());
            Ok(with_port(&grpc, question, service.path))
        } else if let Some(tcp) = probe.get("tcpSocket") {
            Ok(with_port(&tcp, Question::Tcp, tcp.path.clone()))
        } else if let Some(field) = probe.get("exec.command") {
            let commands = shell::commands(&field, environment, true)?;
            let asked = commands.iter().find_map(|command| {
                let fetched = || Some((fetch(command)?, None));
                own_command(command).or_else(fetched)
            });
            let (question, port) = asked.unwrap_or((Question::Unknown, None));
            Ok(Self {
                question,
                port: port.map(|port| (port.into(), field.path.clone())),
                field: field.path,
            })
        } else {
            Err(probe.must_be("a probe with httpGet, exec, grpc or tcpSocket"))
        }
    }
}

/// The kubelet adds a missing first slash.
fn as_requested(path: &str) -> String {
    let path = path.split(['?', '#']).next().unwrap_or_default();
    format!("/{}", path.strip_prefix('/').unwrap_or(path))
}

/// The path in a word like `http://localhost:8080/-/live` or `localhost:8080/-/live`.
fn path_of(word: &str) -> Option<String> {
    let word = word.trim_matches(['"', '\'', ';']);
    let address = word.split_once("://").map(|(_, address)| address);
    let (host, path) = address.unwrap_or(word).split_once('/')?;
    (address.is_some() || host.contains(':') || host == "localhost").then(|| as_requested(path))
}

/// `app operability probe live --port 8080`, and its port.
fn own_command(command: &Command) -> Option<(Question, Option<u16>)> {
    let broken = |why: &str, remedy| Some((Question::Broken(why.to_owned(), remedy), None));
    let word = |at: usize| command.words.get(at).and_then(Option::as_deref);
    if word(0).is_some_and(|program| program.contains("operability probe")) {
        let why = "the whole command is one word, which is taken as the name of a file";
        return broken(why, "give each word as an item of the list");
    }
    let mut places = 0..command.words.len();
    let at = places.find(|&at| word(at) == Some("operability") && word(at + 1) == Some("probe"))?;
    if at == 0 {
        let why = "the command doesn't name the service's binary, and a probe has no entrypoint";
        return broken(why, "put the binary's path before `operability`");
    }

    // A port that only the pod knows is no reason to leave the rest unchecked.
    let (mut arguments, mut port_is_known) = (Vec::new(), true);
    for at in at + 1..command.words.len() {
        match word(at) {
            Some(word) => arguments.push(word),
            None if arguments.last() == Some(&"--port") => {
                port_is_known = false;
                arguments.push("1");
            }
            None => return None,
        }
    }
    match read_probe(&arguments) {
        Ok((endpoint, port)) => Some((Question::Command(endpoint), port_is_known.then_some(port))),
        Err(problem) => broken(
            &format!("the command is refused: {problem}"),
            "write it like `/app operability probe live --port 8080`, with `live`, `ready` or `started`",
        ),
    }
}

/// curl, wget or `grpc_health_probe`.
fn fetch(command: &Command) -> Option<Question> {
    let mut words = command.words.iter().flatten();
    match command.program()? {
        "curl" | "wget" => words.find_map(|word| path_of(word)).map(Question::Path),
        "grpc_health_probe" | "grpc-health-probe" if !command.words.contains(&None) => {
            let mut parts = words.flat_map(|word| word.splitn(2, '='));
            parts.find(|part| matches!(*part, "-service" | "--service"));
            Some(Question::Grpc(parts.next().unwrap_or_default().to_owned()))
        }
        _ => None,
    }
}
