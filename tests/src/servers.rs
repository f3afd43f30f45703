//! Real database servers, each in a temporary folder and on a loopback port of its own.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, geteuid, kill_process};
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::http::free_address;
use crate::process::{Process, Signal};
use crate::wait::eventually;

/// Who runs the servers when the tests run as root, which PostgreSQL and MariaDB refuse to be.
const NOBODY: u32 = 65534;

/// A server that can be started, killed and frozen. It keeps its port and its data throughout.
#[derive(Debug)]
pub struct Server {
    pub address: SocketAddr,
    pub url: String,
    command: Command,
    /// What it logs once it takes clients.
    ready: &'static str,
    process: Option<Process>,
    folder: TempDir,
}

impl Server {
    /// Not yet started. `settings` are like `max_connections=3`.
    pub async fn postgres(settings: &[&str]) -> Self {
        let (folder, address) = (folder(), free_address());
        set_up(command("initdb", &folder).args([
            "-D",
            "data",
            "-U",
            "test",
            "-A",
            "trust",
            "--no-sync",
            "--no-locale",
        ]))
        .await;
        let mut command = command("postgres", &folder);
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-F"]);
        command.arg(format!("--port={}", address.port()));
        command.args(settings.iter().map(|setting| format!("--{setting}")));
        let url = format!("postgres://test@{address}/postgres");
        Self::new(folder, address, url, command, "ready to accept connections")
    }

    /// Not yet started. `root` has no password.
    pub async fn mariadb() -> Self {
        let (folder, address) = (folder(), free_address());
        let path = folder.path().display();
        let common = [
            "--no-defaults".to_owned(),
            format!("--datadir={path}/data"),
            format!("--tmpdir={path}"),
            "--innodb-log-file-size=4M".to_owned(),
        ];
        let passwordless = "--auth-root-authentication-method=normal";
        set_up(
            command("mariadb-install-db", &folder)
                .args(&common)
                .args([passwordless, "--skip-test-db"]),
        )
        .await;
        let mut command = command("mariadbd", &folder);
        command
            .args(common)
            .args(["--bind-address=127.0.0.1", "--socket=socket"]);
        command.arg(format!("--port={}", address.port()));
        let url = format!("mysql://root@{address}");
        Self::new(folder, address, url, command, "ready for connections")
    }

    /// Not yet started.
    pub fn redis(arguments: &[&str]) -> Self {
        let (folder, address) = (folder(), free_address());
        let mut command = command("redis-server", &folder);
        command.args(["--bind", "127.0.0.1", "--save", "", "--port"]);
        command.arg(address.port().to_string()).args(arguments);
        let url = format!("redis://{address}");
        Self::new(folder, address, url, command, "Ready to accept connections")
    }

    fn new(
        folder: TempDir,
        address: SocketAddr,
        url: String,
        command: Command,
        ready: &'static str,
    ) -> Self {
        Self {
            address,
            url,
            command,
            ready,
            process: None,
            folder,
        }
    }

    pub async fn start(&mut self) {
        let process = self.process.insert(Process::spawn(&mut self.command));
        process.output.line_with(self.ready).await;
    }

    /// Starts PostgreSQL as a standby with no primary, which takes reads until it is promoted.
    pub async fn start_as_standby(&mut self) {
        fs::write(self.folder.path().join("data/standby.signal"), "").unwrap();
        let process = self.process.insert(Process::spawn(&mut self.command));
        process.output.line_with("ready to accept read").await;
    }

    /// Ends it with no goodbye to its clients.
    pub async fn kill(&mut self) {
        self.freeze();
        // Children first: PostgreSQL won't restart while one of them holds its shared memory.
        let family = self.family();
        self.signal(Signal::KILL);
        self.process.take().unwrap().exit().await;
        eventually("its children end", async || {
            family.iter().all(|pid| has_ended(*pid))
        })
        .await;
    }

    /// The kernel still accepts connections for it, and nothing answers them.
    pub fn freeze(&self) {
        // The parent first, so that it forks no child that would be missed.
        self.process.as_ref().unwrap().signal(Signal::STOP);
        self.signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    fn signal(&self, signal: Signal) {
        for pid in self.family() {
            // A child may have just ended.
            let _ = kill_process(pid, signal);
        }
    }

    /// Its children, and then itself. PostgreSQL's children each leave the process group.
    fn family(&self) -> Vec<Pid> {
        let Some(id) = self.process.as_ref().map(Process::id) else {
            return Vec::new();
        };
        let listing = Command::new("pgrep").args(["-P", &id.to_string()]).output();
        let children = String::from_utf8(listing.expect("can't run pgrep").stdout).unwrap();
        let ids = children
            .lines()
            .map(|line| line.parse().unwrap())
            .chain([id]);
        ids.filter_map(|id| Pid::from_raw(id.cast_signed()))
            .collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// An orphan stays a zombie where PID 1 reaps nothing, as in many containers.
fn has_ended(pid: Pid) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero()));
    !stat.is_ok_and(|stat| !stat.contains(") Z "))
}

fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    if geteuid().is_root() {
        std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    folder
}

fn command(program: &str, folder: &TempDir) -> Command {
    let mut command = Command::new(find(program));
    command.current_dir(folder);
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// Looks on `PATH`, and where Debian keeps servers.
fn find(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    std::env::split_paths(&path)
        .chain(versions.map(|version| version.unwrap().path().join("bin")))
        .chain([Path::new("/usr/sbin").to_owned()])
        .map(|directory| directory.join(program))
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("{program} is not installed"))
}

async fn set_up(command: &mut Command) {
    let mut process = Process::spawn(command);
    assert!(process.exit().await.success(), "{command:?} failed");
}

/// A port that leads to `server`, and holds each new connection back for `delay` first.
pub async fn slow_to_accept(server: SocketAddr, delay: Duration) -> SocketAddr {
    let listener = crate::service::listener().await;
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                tokio::time::sleep(delay).await;
                let mut server = TcpStream::connect(server).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    address
}
