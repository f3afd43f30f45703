//! A child process that a test can signal, and that never outlives the test.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::JoinHandle;

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use rustix::pty;

use crate::logs::Logs;
use crate::wait::eventually;

#[derive(Debug)]
pub struct Process {
    child: Child,
    /// Standard output and standard error together, line by line.
    pub output: Logs,
    readers: Vec<JoinHandle<()>>,
}

impl Process {
    /// It has a process group of its own, so it is in no terminal's foreground.
    pub fn spawn(command: &mut Command) -> Self {
        Self::start(command.stdin(Stdio::null()).process_group(0))
    }

    /// Runs `program` in the foreground of a terminal. Keep the second result, to type on.
    /// Dropping it closes the terminal.
    pub fn in_terminal(program: &[&str], variables: &[(&str, &str)]) -> (Self, File) {
        let flags = pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY | pty::OpenptFlags::CLOEXEC;
        let keyboard = pty::openpt(flags).unwrap();
        pty::unlockpt(&keyboard).unwrap();
        let path = pty::ptsname(&keyboard, Vec::new())
            .unwrap()
            .into_string()
            .unwrap();
        let terminal = File::options().read(true).write(true).open(path).unwrap();
        let mut command = Command::new("setsid");
        command
            .arg("--ctty")
            .args(program)
            .envs(variables.iter().copied());
        (Self::start(command.stdin(terminal)), keyboard.into())
    }

    fn start(command: &mut Command) -> Self {
        let spawned = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = spawned.unwrap_or_else(|error| {
            panic!("can't run {}: {error}", command.get_program().display())
        });
        let output = Logs::default();
        let readers = vec![
            collect(child.stdout.take().unwrap(), &output),
            collect(child.stderr.take().unwrap(), &output),
        ];
        Self {
            child,
            output,
            readers,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The address of the first `http://` URL that it prints.
    pub async fn address(&self) -> SocketAddr {
        self.address_after("http://").await
    }

    /// The address that it prints right after `label`.
    pub async fn address_after(&self, label: &str) -> SocketAddr {
        let line = self.output.line_with(label).await;
        let rest = line.split_once(label).unwrap().1;
        rest.split(['/', ' '])
            .next()
            .unwrap()
            .parse()
            .unwrap_or_else(|_| panic!("no address in {line:?}"))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for it to end, and for the last of its output.
    pub async fn exit(&mut self) -> ExitStatus {
        eventually("the process ends", async || {
            !self.is_running() && self.readers.iter().all(JoinHandle::is_finished)
        })
        .await;
        self.child.wait().unwrap()
    }
}

fn collect(pipe: impl Read + Send + 'static, output: &Logs) -> JoinHandle<()> {
    let mut output = output.clone();
    std::thread::spawn(move || {
        for mut line in BufReader::new(pipe).split(b'\n').map_while(Result::ok) {
            line.push(b'\n');
            output.write_all(&line).unwrap();
        }
    })
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!(
                "--- output of process {} ---\n{}",
                self.id(),
                self.output.text()
            );
        }
    }
}
