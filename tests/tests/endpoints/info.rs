//! `/-/info`.

use std::collections::BTreeMap;
use std::process::Command;

use operability_tests::http::{get, get_as};
use operability_tests::process::Process;
use serde_json::json;

fn subject(variables: &[(&str, &str)]) -> Process {
    Process::spawn(
        Command::new(env!("CARGO_BIN_EXE_subject"))
            .env_clear()
            .envs(variables.iter().copied()),
    )
}

#[tokio::test]
async fn with_no_set_up_it_names_the_users_package() {
    let (first, second) = (subject(&[]), subject(&[("OTEL_SERVICE_NAME", "")]));
    let mut ids = std::collections::BTreeSet::new();
    for subject in [first, second] {
        let info = get(subject.address().await, "/-/info").await.json();
        assert_eq!(info["service"]["name"], env!("CARGO_PKG_NAME"));
        assert_eq!(info["service"]["version"], env!("CARGO_PKG_VERSION"));
        assert!(
            info["process"]["runtime"]["version"]
                .as_str()
                .unwrap()
                .starts_with("1.")
        );
        ids.insert(
            info["service"]["instance"]["id"]
                .as_str()
                .unwrap()
                .to_owned(),
        );
    }
    assert_eq!(ids.len(), 2);
}

#[tokio::test]
async fn the_otel_variables_apply_and_secrets_appear_nowhere() {
    let attributes = "deployment.environment=a,deployment.environment.name=b,service.version=9,process.command_args=hunter2,\
                      container.command_line=hunter2,process.environment_variable.KEY=hunter2,db.password=hunter2,db.url=mysql://app:hunter2@db";
    let subject = subject(&[
        ("OTEL_SERVICE_NAME", "orders"),
        ("OTEL_RESOURCE_ATTRIBUTES", attributes),
    ]);
    let address = subject.address().await;
    let info = get(address, "/-/info").await.json();
    assert_eq!(
        (&info["service"]["name"], &info["service"]["version"]),
        (&json!("orders"), &json!("9"))
    );
    assert_eq!(
        info["deployment"],
        json!({"environment": "a", "environment.name": "b"})
    );
    assert_eq!(info["db"], json!({"url": "mysql://app:***@db"}));
    for path in crate::PATHS {
        for accept in [
            "*/*",
            "application/json",
            "application/yaml",
            "text/html",
            "text/markdown",
            "application/openmetrics-text",
        ] {
            assert!(
                !get_as(address, path, accept)
                    .await
                    .text()
                    .contains("hunter2"),
                "{path} as {accept}"
            );
        }
    }
}

#[tokio::test]
async fn nesting_loses_no_key_in_any_order() {
    fn flatten(
        prefix: &str,
        value: &serde_json::Value,
        into: &mut BTreeMap<String, serde_json::Value>,
    ) {
        for (key, value) in value.as_object().unwrap() {
            if value.is_object() {
                flatten(&format!("{prefix}{key}."), value, into);
            } else {
                assert_eq!(into.insert(format!("{prefix}{key}"), value.clone()), None);
            }
        }
    }

    let test = operability::testing::Harness::new(operability::Operability::builder()).unwrap();
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..1000 {
        let key = |random: &mut fastrand::Rng| {
            let longest = if random.bool() { 6 } else { 40 };
            (0..random.usize(1..longest))
                .map(|_| random.choice(["a", "b", ".", ".a"]).unwrap())
                .collect::<String>()
        };
        let flat: BTreeMap<_, _> = (0..random.i64(1..12))
            .map(|value| (key(&mut random), value))
            .collect();
        let mut documents = Vec::new();
        for _ in 0..2 {
            let mut pairs: Vec<_> = flat
                .iter()
                .map(|(key, value)| opentelemetry::KeyValue::new(key.clone(), *value))
                .collect();
            random.shuffle(&mut pairs);
            let resource = opentelemetry_sdk::Resource::builder_empty()
                .with_attributes(pairs)
                .build();
            operability::bridge::opentelemetry_0_33::set_resource(test.ops(), resource);
            documents.push(test.get("/-/info").await.into_body());
        }
        assert_eq!(documents[0], documents[1]);
        let mut read = BTreeMap::new();
        flatten("", &documents[0].parse().unwrap(), &mut read);
        assert_eq!(json!(read), json!(flat));
    }
}
