//! What `wiring` prints, run by Docker and Compose. No container has a network.

use std::time::Duration;

use operability_tests::process::Process;
use operability_tests::wait::eventually;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::kit::{AWKWARD_KEY, FIXTURE, command, run};

/// The fixture's path in the image. It has to survive each platform's quoting.
const PROGRAM: &str = "/my \"app\" $HOME é";

const SECOND: u64 = 1_000_000_000;

async fn docker(arguments: &[&str]) -> String {
    run(Command::new("docker").args(arguments)).await.ok()
}

async fn inspect(kind: &str, name: &str) -> Value {
    let all: Value = serde_json::from_str(&docker(&[kind, "inspect", name]).await).unwrap();
    all[0].clone()
}

async fn health(container: &str) -> Value {
    inspect("container", container).await["State"]["Health"].clone()
}

async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || {
        // Each question starts a process.
        tokio::time::sleep(Duration::from_millis(200)).await;
        holds().await
    })
    .await;
}

async fn wiring(platform: &str, image: &str) -> String {
    let mut wiring = command(&format!("wiring {platform} --port 8080 --image {image}"));
    wiring
        .args(["--program", PROGRAM])
        .env("OPERABILITY_DISABLE", AWKWARD_KEY);
    run(&mut wiring).await.ok()
}

fn assert_has_the_printed_settings(configuration: &Value) {
    let expected = json!({
        "Test": ["CMD", PROGRAM, "operability", "probe", "live", "--port", "8080"],
        "Interval": 10 * SECOND, "Timeout": 8 * SECOND, "StartPeriod": 180 * SECOND, "Retries": 3,
    });
    assert_eq!(configuration["Healthcheck"], expected);
    let variable = json!(format!("OPERABILITY_DISABLE={AWKWARD_KEY}"));
    let variables = configuration["Env"].as_array().unwrap();
    assert!(variables.contains(&variable), "{variables:?}");
}

/// An image of the fixture. It is removed on drop, with the two containers that may be named for it.
struct Image {
    /// Also the name of the service's container.
    name: String,
    client: String,
}

impl Image {
    /// The fixture and its libraries, and then `lines`.
    async fn build(lines: &str) -> Self {
        let context = tempfile::tempdir().unwrap();
        let libraries = run(Command::new("ldd").arg(FIXTURE)).await.ok();
        let libraries = libraries
            .split_whitespace()
            .filter(|word| word.starts_with('/'));
        for (from, to) in libraries
            .map(|path| (path, path))
            .chain([(FIXTURE, PROGRAM)])
        {
            let to = context.path().join("root").join(&to[1..]);
            std::fs::create_dir_all(to.parent().unwrap()).unwrap();
            std::fs::copy(from, to).unwrap();
        }
        let dockerfile = format!(
            "FROM scratch\nCOPY root /\nENTRYPOINT {}\n{lines}",
            json!([PROGRAM])
        );
        std::fs::write(context.path().join("Dockerfile"), dockerfile).unwrap();

        let name = format!("operability-test-{:016x}", fastrand::u64(..));
        let image = Self {
            client: format!("{name}-client"),
            name,
        };
        // With no cache, it shares no layer with an image that another test removes.
        let mut build = Command::new("docker");
        build.args([
            "build",
            "--no-cache",
            "--force-rm",
            "--network=none",
            "--tag",
            &image.name,
        ]);
        run(build.arg(context.path())).await.ok();
        image
    }

    async fn serve(&self, options: &[&str]) {
        let start = ["run", "--detach", "--network=none", "--name", &self.name];
        docker(&[&start, options, &[&self.name, "serve", "0.0.0.0:8080"]].concat()).await;
        self.until_logged("listening on").await;
    }

    async fn until_logged(&self, text: &str) {
        until(text, async || {
            docker(&["logs", &self.name]).await.contains(text)
        })
        .await;
    }

    async fn get(&self, path: &str) -> String {
        docker(&["exec", &self.name, PROGRAM, "get", path]).await
    }

    async fn entry(&self, key: &str) -> Value {
        let status: Value = serde_json::from_str(&self.get("/-/status").await).unwrap();
        status["checks"][key][0].clone()
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let containers = ["rm", "--force", &self.client, &self.name];
        for arguments in [&containers[..], &["rmi", &self.name]] {
            let _ = std::process::Command::new("docker")
                .args(arguments)
                .output();
        }
    }
}

#[tokio::test]
#[ignore = "needs docker"]
async fn docker_turns_unhealthy_for_a_liveness_check_and_not_for_a_dependency() {
    let image = Image::build(&wiring("docker", "unused").await).await;
    let name = &image.name;
    assert_has_the_printed_settings(&inspect("image", name).await["Config"]);
    image.serve(&["--health-interval=300ms"]).await;
    until("healthy", async || {
        health(name).await["Status"] == "healthy"
    })
    .await;

    image.get("/break/database").await;
    until("the dependency fails", async || {
        image.entry("database:connectivity").await["status"] == "fail"
    })
    .await;
    // Docker keeps five results, so in the end all of them are from after the failure.
    let before = health(name).await["Log"].as_array().unwrap().clone();
    until("five more probes", async || {
        let now = health(name).await;
        assert_eq!(
            (&now["Status"], &now["FailingStreak"]),
            (&json!("healthy"), &json!(0))
        );
        !now["Log"]
            .as_array()
            .unwrap()
            .iter()
            .any(|probe| before.contains(probe))
    })
    .await;

    image.get("/break/worker").await;
    until("unhealthy", async || {
        health(name).await["Status"] == "unhealthy"
    })
    .await;
    let last = health(name).await["Log"][4].clone();
    assert_eq!(last["ExitCode"], 1);
    assert_eq!(
        last["Output"],
        "live: fail\n  worker:progress: broken on request\n"
    );
}

#[tokio::test]
#[ignore = "needs docker"]
async fn docker_stop_drains_pid_1_which_exits_0() {
    let lines = wiring("docker", "unused").await;
    let (_, advice) = lines.split_once("docker run ").unwrap();
    let advice: Vec<_> = advice.lines().next().unwrap().split(' ').collect();
    let image = Image::build(&lines).await;
    image.serve(&advice).await;

    // In a container of its own, which outlives the service's and shares its loopback.
    let mut client = std::process::Command::new("docker");
    client.args([
        "run",
        "--name",
        &image.client,
        &format!("--network=container:{}", image.name),
    ]);
    let mut client = Process::spawn(client.args([&image.name, "get", "/slow"]));
    image.until_logged("a slow request began").await;
    docker(&["stop", &image.name]).await;

    let container = inspect("container", &image.name).await;
    assert_eq!(container["Config"]["StopTimeout"], 45);
    assert_eq!(
        (&container["Path"], &container["State"]["ExitCode"]),
        (&json!(PROGRAM), &json!(0))
    );
    assert!(
        docker(&["logs", &image.name])
            .await
            .ends_with("cleaned up\n")
    );
    assert!(client.exit().await.success());
    client.output.line_with("answered during the drain").await;
}

#[tokio::test]
#[ignore = "needs docker and docker-compose"]
async fn compose_takes_the_printed_file_and_holds_a_dependent_until_it_is_healthy() {
    let image = Image::build("").await;
    let ours = json!({ "services": {
        "operability-tests": {
            "container_name": image.name,
            "command": ["serve", "0.0.0.0:8080"],
            "network_mode": "none",
        },
        "client": {
            "container_name": image.client,
            "image": image.name,
            "network_mode": "none",
            "depends_on": { "operability-tests": { "condition": "service_healthy" } },
        },
    }});
    let directory = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(directory.path().join(name), text).unwrap();
    write("docker-compose.yml", &wiring("compose", &image.name).await);
    write("docker-compose.override.yml", &ours.to_string());
    let mut up = Command::new("docker-compose");
    up.args(["--project-name", &image.name, "up", "--detach"]);
    run(up.current_dir(&directory)).await.ok();

    // Had `up` not waited, this would still be `starting`: the first probe comes after 10 s.
    assert_eq!(health(&image.name).await["Status"], "healthy");
    assert_eq!(docker(&["wait", &image.client]).await, "0\n");
    let configuration = &inspect("container", &image.name).await["Config"];
    assert_has_the_printed_settings(configuration);
    assert_eq!(configuration["StopTimeout"], 45);
}

#[tokio::test]
#[ignore = "needs docker"]
async fn the_pressure_checks_see_the_containers_limits() {
    let image = Image::build("").await;
    image.serve(&["--memory=256m", "--cpus=0.1"]).await;
    let said = image.get("/limits").await;
    for expected in [
        "of the container's 256.0 MiB in use",
        "of 0.10 cores in use",
        "throttled by the CPU quota",
    ] {
        assert!(said.contains(expected), "no {expected:?} in {said}");
    }
}
