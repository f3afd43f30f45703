//! `/-/info`.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::mpsc;

use opentelemetry::KeyValue;
use opentelemetry::trace::{Tracer, TracerProvider};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use operability::Operability;
use operability::bridge::opentelemetry_0_32;
use operability::bridge::opentelemetry_0_33::{resource, set_resource};
use operability::testing::Harness;
use operability_tests::http::{get, get_as};
use operability_tests::process::Process;
use serde_json::json;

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
async fn otel_service_name_wins_over_the_list_unless_it_is_empty() {
    for (variable, name) in [("orders", "orders"), ("", "listed"), (" ", "listed")] {
        let subject = subject(&[
            ("OTEL_SERVICE_NAME", variable),
            ("OTEL_RESOURCE_ATTRIBUTES", "service.name=listed"),
        ]);
        let info = get(subject.address().await, "/-/info").await.json();
        assert_eq!(info["service"]["name"], name);
    }
}

#[tokio::test]
async fn values_are_percent_decoded_and_a_stray_percent_costs_nothing() {
    let attributes = "owner=a%3Db, list = a%2Cb%20c ,city=K%C3%B6ln,share=100%,bytes=%FF,once=%2541,\
                      plus=a+b,nonsense,a%3Dkey=1,service.name=my%20shop";
    let subject = subject(&[("OTEL_RESOURCE_ATTRIBUTES", attributes)]);
    let address = subject.address().await;
    let info = get(address, "/-/info").await.json();
    for (key, value) in [
        ("owner", "a=b"),
        ("list", "a,b c"),
        ("city", "Köln"),
        ("share", "100%"),
        ("bytes", "%FF"),
        ("once", "%41"),
        ("plus", "a+b"),
        ("a=key", "1"),
    ] {
        assert_eq!(info[key], value, "{key}");
    }
    assert_eq!(info["service"]["name"], "my shop");
    let scrape = get(address, "/-/metrics").await;
    assert!(scrape.text().contains(r#"owner="a=b""#));
}

#[tokio::test]
async fn decoding_uncovers_no_secret() {
    let attributes = "a=https://to%2Fhunter2@host,b=mysql://app:x%0Ahunter2@db,\
                      c=mysql%3A%2F%2Fapp%3Ahunter2%40db,d=password=x%20hunter2,pass%77ord=hunter2";
    let subject = subject(&[("OTEL_RESOURCE_ATTRIBUTES", attributes)]);
    let info = get(subject.address().await, "/-/info").await;
    assert!(!info.text().contains("hunter2"), "{}", info.text());
    assert_eq!(info.json()["c"], "mysql://app:***@db");
}

#[tokio::test]
async fn a_shared_resource_is_decoded_too() {
    const NAME: &str = "info::a_shared_resource_is_decoded_too";
    const ATTRIBUTES: &str = "owner=a%3Db";
    // A test can't set a variable for itself alone, so it runs again in a process that has it.
    if std::env::var("OTEL_RESOURCE_ATTRIBUTES").as_deref() != Ok(ATTRIBUTES) {
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.args(["--exact", NAME]);
        let output = again.env("OTEL_RESOURCE_ATTRIBUTES", ATTRIBUTES).output();
        let output = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(output.contains("ok. 1 passed"), "{output}");
        return;
    }
    let test = Harness::new(Operability::builder()).unwrap();
    assert_eq!(
        resource(test.ops()).get(&"owner".into()),
        Some("a=b".into())
    );
    assert_eq!(shown(&test).await["owner"], "a=b");
}

async fn shown(test: &Harness) -> BTreeMap<String, serde_json::Value> {
    let (info, mut shown) = (test.get("/-/info").await.into_body(), BTreeMap::new());
    flatten("", &serde_json::from_str(&info).unwrap(), &mut shown);
    shown
}

#[tokio::test]
async fn the_sdk_that_is_named_is_the_one_that_shares_the_resource() {
    let test = Harness::new(Operability::builder()).unwrap();
    let alone = shown(&test).await;
    assert_eq!(alone["telemetry.sdk.name"], "operability");
    assert_eq!(alone["telemetry.sdk.language"], "rust");
    let name = alone["service.name"].as_str().unwrap();
    assert!(name.starts_with("unknown_service:endpoints-"), "{name}");

    let old = opentelemetry_0_32::resource(test.ops());
    let shared = shown(&test).await;
    assert_eq!(shared["telemetry.sdk.name"], "opentelemetry");
    let version = shared["telemetry.sdk.version"].as_str().unwrap();
    assert!(version.starts_with("0.32."), "{version}");
    assert_eq!(shared["service.instance.id"], alone["service.instance.id"]);
    let old = old.iter().map(|(k, v)| (k.to_string(), json!(v.as_str())));
    assert_eq!(old.collect::<BTreeMap<_, _>>(), shared);
}

#[tokio::test]
async fn a_resource_that_was_set_comes_back_whole_in_either_version() {
    use opentelemetry::{Array, Value};
    let test = Harness::new(Operability::builder()).unwrap();
    let pairs = [
        ("flag", Value::Bool(true)),
        ("whole", 7.into()),
        ("float", 2.0.into()),
        ("db.password", "hunter2".into()),
        ("flags", Value::Array(Array::Bool(vec![true]))),
        ("wholes", Value::Array(Array::I64(vec![1, 2]))),
        ("floats", Value::Array(Array::F64(vec![1.0, 2.5]))),
        ("texts", Value::Array(Array::String(vec!["a".into()]))),
    ];
    let attributes = pairs.clone().map(|(key, value)| KeyValue::new(key, value));
    let theirs = Resource::builder_empty()
        .with_schema_url(attributes, "https://example.com/1.0")
        .build();
    set_resource(test.ops(), theirs.clone());
    assert_eq!(resource(test.ops()), theirs);

    let old = opentelemetry_0_32::resource(test.ops());
    for (key, value) in pairs {
        let converted = old.get(&key.into()).unwrap();
        assert_eq!(
            format!("{converted:?}").replace("Owned", "Static"),
            format!("{value:?}")
        );
    }
}

#[tokio::test]
async fn nesting_loses_no_key_in_any_order() {
    let test = Harness::new(Operability::builder()).unwrap();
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
                .map(|(key, value)| KeyValue::new(key.clone(), *value))
                .collect();
            random.shuffle(&mut pairs);
            let resource = Resource::builder_empty().with_attributes(pairs).build();
            set_resource(test.ops(), resource);
            documents.push(test.get("/-/info").await.into_body());
        }
        assert_eq!(documents[0], documents[1]);
        let mut read = BTreeMap::new();
        flatten("", &documents[0].parse().unwrap(), &mut read);
        assert_eq!(json!(read), json!(flat));
    }
}

/// Keeps the Resource that it would send with each span.
#[derive(Debug)]
struct Exporter {
    resource: Option<Resource>,
    sent: mpsc::Sender<Resource>,
}

impl SpanExporter for Exporter {
    async fn export(&self, spans: Vec<SpanData>) -> OTelSdkResult {
        for _ in spans {
            self.sent.send(self.resource.clone().unwrap()).unwrap();
        }
        Ok(())
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.resource = Some(resource.clone());
    }
}

#[tokio::test]
async fn a_span_carries_what_info_shows_whichever_side_built_the_resource() {
    const SECRET: &str = "process.command_args";
    let theirs = Resource::builder()
        .with_service_name("theirs")
        .with_attributes([
            KeyValue::new("shard", 7),
            KeyValue::new("shard.primary", true),
            KeyValue::new(SECRET, "hunter2"),
        ]);
    for (name, theirs) in [("ours", None), ("theirs", Some(theirs.build()))] {
        let test = Harness::new(Operability::builder().service("ours", "1").commit("f00")).unwrap();
        let shared = theirs.inspect(|theirs| set_resource(test.ops(), theirs.clone()));
        let (sent, exported) = mpsc::channel();
        let provider = SdkTracerProvider::builder()
            .with_resource(shared.unwrap_or_else(|| resource(test.ops())))
            .with_simple_exporter(Exporter {
                resource: None,
                sent,
            })
            .build();
        provider.tracer("test").in_span("work", |_| {});

        let mut on_the_span = BTreeMap::new();
        for (key, value) in &exported.try_recv().unwrap() {
            let value = match value {
                opentelemetry::Value::I64(number) => json!(number),
                opentelemetry::Value::Bool(flag) => json!(flag),
                other => json!(other.as_str()),
            };
            on_the_span.insert(key.to_string(), value);
        }
        assert_eq!(on_the_span.remove(SECRET).is_some(), name == "theirs");
        let (info, mut shown) = (test.get("/-/info").await.into_body(), BTreeMap::new());
        flatten("", &serde_json::from_str(&info).unwrap(), &mut shown);
        assert_eq!(shown, on_the_span);
        assert_eq!(shown["service.name"], name);
    }
}
