//! Passwords in what a check returns.

use operability::testing::Harness;
use operability::{Check, Operability, Outcome};
use operability_tests::http::{get_as, until_check};
use operability_tests::logs::Logs;
use operability_tests::service::{Service, builder};
use serde_json::json;

/// What `/-/status` shows for an output.
struct Masker(Harness);

impl Masker {
    fn new() -> Self {
        Self(
            Harness::new(Operability::builder().check(Check::dependency("a", "b", async || {})))
                .unwrap(),
        )
    }

    async fn mask(&self, text: &str) -> String {
        self.0.force("a:b", Outcome::fail(text)).unwrap();
        let body: serde_json::Value = self.0.get("/-/status").await.body().parse().unwrap();
        body["checks"]["a:b"][0]["output"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}

#[tokio::test]
async fn a_connection_strings_password_is_in_no_response_and_no_log_line() {
    const URL: &str = "postgres://app:hunter2@db:5432/orders";
    let (logs, _capturing) = Logs::capture();
    let reading = json!({ "url": URL, URL: [URL], "password": "hunter2", "secret": { "value": "hunter2" }, "pin_password": 2_718_281 });
    let service = Service::of(
        builder()
            .check(Check::dependency("error", "up", async || {
                Err::<(), _>(format!("can't reach {URL}"))
            }))
            .check(Check::dependency("panic", "up", async || {
                assert!(URL.is_empty(), "{URL}");
            }))
            .check(
                Check::dependency("named", "up", async || Outcome::fail("down")).component_id(URL),
            )
            .check(Check::dependency("node", "up", move || {
                std::future::ready(
                    Outcome::fail("down")
                        .component_id(URL)
                        .observed(reading.clone(), URL),
                )
            })),
    )
    .await;
    service.ops.withdraw(URL);
    for key in ["error:up", "panic:up", "named:up", "node:up"] {
        until_check(service.address, key, "fail").await;
    }

    let mut seen = logs.text();
    for path in ["/-/ready", "/-/status", "/-/metrics"] {
        for accept in [
            "*/*",
            "application/json",
            "application/yaml",
            "text/html",
            "text/markdown",
        ] {
            seen += get_as(service.address, path, accept).await.text();
        }
    }
    assert!(seen.contains("can't reach postgres://app:***@db:5432/orders"));
    assert_eq!(
        seen.lines()
            .find(|line| line.contains("hunter2") || line.contains("2718281")),
        None
    );
}

/// Each with what is shown of it.
const SPELLINGS: &[(&str, &str)] = &[
    ("postgres://app:pw@db/x", "postgres://app:***@db/x"),
    ("redis://:pw@cache:6379", "redis://:***@cache:6379"),
    (
        "amqp://app:p@ss:w/o#rd@mq/x failed",
        "amqp://app:***@mq/x failed",
    ),
    ("mysql://app:two words@db/x", "mysql://app:***@db/x"),
    ("mysql://app:123 456@db/x", "mysql://app:***@db/x"),
    ("mysql://app:p@ss word@db/x", "mysql://app:***@db/x"),
    ("postgres://me@corp:pw@db/x", "postgres://me@corp:***@db/x"),
    ("https://ghp_token@git/x", "https://***@git/x"),
    (
        "nats://a:one@n1,nats://b:two@n2",
        "nats://a:***@n1,nats://b:***@n2",
    ),
    ("app:pw@tcp(db:3306)/x", "app:***@tcp(db:3306)/x"),
    ("jdbc:oracle:thin:app/pw@db:1521/x", "jdbc:***@db:1521/x"),
    (
        "postgres://db/x?user=app&password=pw&sslmode=require",
        "postgres://db/x?user=app&password=***&sslmode=require",
    ),
    (
        "host=db password=pw dbname=x",
        "host=db password=*** dbname=x",
    ),
    (
        r"host=db password = 'two \' words' dbname=x",
        "host=db password = '***' dbname=x",
    ),
    (
        "Server=db;PWD=two words;Database=x",
        "Server=db;PWD=***;Database=x",
    ),
    ("Password=two words;Server=db", "Password=***;Server=db"),
    (
        "Driver=x;Pwd={a;b}}c};Uid=app",
        "Driver=x;Pwd={***};Uid=app",
    ),
    (
        "AccountName=a;AccountKey=abc/+==;X=y",
        "AccountName=a;AccountKey=***;X=y",
    ),
    (
        r#"Options { user: "app", password: Some("p\"w"), port: 1 }"#,
        r#"Options { user: "app", password: Some("***"), port: 1 }"#,
    ),
    (
        r#"{"client_secret":"pw","a":1}"#,
        r#"{"client_secret":"***","a":1}"#,
    ),
    (
        "https://s3/x?X-Amz-Signature=abc&b=1",
        "https://s3/x?X-Amz-Signature=***&b=1",
    ),
    (
        "Authorization: Bearer abc.def was refused",
        "Authorization: Bearer *** was refused",
    ),
    (
        "authorization: Basic YTpi was refused",
        "authorization: Basic *** was refused",
    ),
    (
        "authorization: bearer abc failed",
        "authorization: bearer *** failed",
    ),
    (
        r#"{"authorization":"Basic YTpi"}"#,
        r#"{"authorization":"***"}"#,
    ),
    ("x-api-key: abc", "x-api-key: ***"),
    ("https://maps/x?key=abc&z=1", "https://maps/x?key=***&z=1"),
    (
        "password: Some(\n  \"pw\",\n),",
        "password: Some(\n  \"***\",\n),",
    ),
    (
        r#""api_key": String("pw"), "a": "b""#,
        r#""api_key": String("***"), "a": "b""#,
    ),
    (
        r#"token: Some(Token("pw"))"#,
        r#"token: Some(Token("***"))"#,
    ),
    (
        r#"{"api_keys":["a]", "pw"],"a":"b"}"#,
        r#"{"api_keys":["***"],"a":"b"}"#,
    ),
    (
        "jdbc:mysql://app:two words@db/x",
        "jdbc:mysql://app:***@db/x",
    ),
    (
        r#"{"url":"mysql://app:two words@db/x"}"#,
        r#"{"url":"mysql://app:***@db/x"}"#,
    ),
    ("PGPASSWORD=pw psql", "PGPASSWORD=*** psql"),
];

#[tokio::test]
async fn each_way_of_writing_a_password_is_masked() {
    let masker = Masker::new();
    let mut wrong = Vec::new();
    for (text, expected) in SPELLINGS {
        let masked = masker.mask(text).await;
        if masked != *expected {
            wrong.push((text, masked));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
async fn text_with_no_secret_is_left_alone() {
    let masker = Masker::new();
    for text in [
        "error communicating with database: Connection refused (os error 111)",
        "password authentication failed for user \"app\"",
        "GET http://db:8080/health answered 503",
        "GET http://db:8080/health answered 503; write to ops@example.com",
        "http://[::1]:8080/ timed out at 10:42:11",
        "https://example.com/@team/page",
        "invalid token: expired",
        "image app:1.2@sha256:abcd is missing",
        "Access denied for user 'app'@'10.0.0.1' (using password: YES)",
    ] {
        assert_eq!(masker.mask(text).await, text);
    }
}

#[tokio::test]
async fn no_password_survives_whatever_it_holds_and_wherever_the_text_is_cut() {
    let masker = Masker::new();
    let mut random = fastrand::Rng::with_seed(2);
    let awkward: Vec<char> = "@:/?#&=;%\"'\\{}[], 1é".chars().collect();
    for _ in 0..3000 {
        // Only the password has a Z in it, at both ends and between its awkward characters.
        let mut password = "Z".to_owned();
        for _ in 0..random.usize(..6) {
            password.extend([*random.choice(&awkward).unwrap(), 'Z']);
        }
        let padding = "x".repeat(*random.choice(&[0, 5, 990, 1000, 1005, 16_360]).unwrap());
        let escaped = password.replace('\\', r"\\").replace('\'', r"\'");
        let text = match random.u8(..3) {
            0 => format!("{padding} postgres://app:{password}@db/orders: refused"),
            1 => format!("{padding} host=db password='{escaped}' user=app"),
            _ => format!("{padding} Config {{ password: {password:?} }}"),
        };
        let masked = masker.mask(&text).await;
        assert!(
            !masked.contains('Z'),
            "{:?} became {:?}",
            text.trim_start_matches('x'),
            masked.trim_start_matches('x')
        );
    }
}

#[tokio::test]
async fn a_secret_field_is_hidden_in_a_reading_of_any_size() {
    let test = Harness::new(builder().check(Check::dependency("a", "b", async || {}))).unwrap();
    for padding in [0, 2000] {
        let reading = json!({ "credentials": [2_718_281], "padding": vec![0; padding] });
        test.force("a:b", Outcome::pass().observed(reading, ""))
            .unwrap();
        let status = test.get("/-/status").await.into_body();
        assert!(
            status.contains("credentials") && !status.contains("2718281"),
            "{status}"
        );
    }
}
