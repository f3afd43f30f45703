//! PEM files as people have them, and their rotation.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use operability::tls::rustls_0_23::Tls;
use operability_tests::http::Client;
use operability_tests::pki::{Authority, Identity};
use operability_tests::service::builder;
use operability_tests::wait::eventually;
use serde_json::Value;

use crate::{load, serve, tls_of, write};

pub(crate) async fn until_certificate(
    client: &mut Client,
    holds: impl Fn(&Value) -> bool,
) -> Value {
    let mut entry = Value::Null;
    eventually("`tls:certificate` changes", async || {
        entry = client.get("/-/status").await.entry("tls:certificate");
        holds(&entry)
    })
    .await;
    entry
}

#[tokio::test]
async fn a_swapped_link_is_picked_up_and_a_bad_pair_is_not() {
    let (old, new, mount) = (
        Authority::root(),
        Authority::root(),
        tempfile::tempdir().unwrap(),
    );
    // As the kubelet lays out a Secret.
    let publish = |version: &str, identity: &Identity| {
        write(&mount.path().join(version), identity);
        symlink(version, mount.path().join("..next")).unwrap();
        fs::rename(mount.path().join("..next"), mount.path().join("..data")).unwrap();
    };
    publish("1", &old.issue("127.0.0.1", 10));
    for file in ["tls.crt", "tls.key"] {
        symlink(format!("..data/{file}"), mount.path().join(file)).unwrap();
    }
    let service = serve(builder(), load(mount.path()).unwrap()).await;
    let mut open = old.connect(service.address).await.unwrap();
    let entry = until_certificate(&mut open, |entry| entry["observedUnit"] == "days").await;
    assert_eq!(entry["status"], "warn");
    assert!(
        entry["output"]
            .as_str()
            .unwrap()
            .starts_with("the served certificate expires in ")
    );

    publish("2", &new.issue("127.0.0.1", 90));
    until_certificate(&mut open, |entry| entry["status"] == "pass").await;
    assert!(old.connect(service.address).await.is_err());

    let mismatched = Identity {
        key: old.issue("127.0.0.1", 90).key,
        ..old.issue("127.0.0.1", 90)
    };
    publish("3", &mismatched);
    let says = |text| {
        move |entry: &Value| {
            entry["output"]
                .as_str()
                .is_some_and(|output| output.contains(text))
        }
    };
    until_certificate(&mut open, says("tls.key: the key doesn't match")).await;
    fs::remove_file(mount.path().join("3/tls.crt")).unwrap();
    until_certificate(&mut open, says("tls.crt: No such file")).await;
    assert_eq!(
        new.connect(service.address)
            .await
            .unwrap()
            .get("/")
            .await
            .text(),
        "hello"
    );
    assert_eq!(service.get("/-/ready").await.status, 200);
}

#[tokio::test]
async fn the_expiry_warning_can_be_shortened_for_a_short_lived_certificate() {
    let (authority, folder) = (Authority::root(), tempfile::tempdir().unwrap());
    write(folder.path(), &authority.issue("127.0.0.1", 1));
    let tls = load(folder.path())
        .unwrap()
        .expiry_warning(Duration::from_secs(3600));
    let service = serve(builder(), tls).await;
    let mut client = authority.connect(service.address).await.unwrap();
    let entry = until_certificate(&mut client, |entry| entry["observedUnit"] == "days").await;
    assert_eq!(entry["status"], "pass");
}

#[tokio::test]
async fn files_work_as_editors_and_tools_leave_them() {
    let authority = Authority::root();
    let Identity { chain, key } = authority.intermediate(365).issue("127.0.0.1", 90);
    let edits: [fn(&str) -> String; 7] = [
        // As `cat` joins files that have no final newline, or a byte order mark.
        |text| text.replace("-----\n-----", "----------"),
        |text| text.replace("-----BEGIN", "\u{feff}-----BEGIN"),
        |text| text.replace("\n-----BEGIN", "\n  -----BEGIN"),
        |text| text.replace('\n', "\r\n"),
        |text| format!("Bag Attributes\n    friendlyName: shop\n{text}"),
        |text| format!("\u{feff}{text}"),
        |text| text.trim_end().to_owned(),
    ];
    let edited = edits.map(|edit| Identity {
        chain: edit(&chain),
        key: edit(&key),
    });
    let joined = [format!("{key}{chain}"), format!("{chain}{key}")].map(|both| Identity {
        chain: both.clone(),
        key: both,
    });
    for identity in edited.iter().chain(&joined) {
        let service = serve(builder(), tls_of(identity)).await;
        assert_eq!(
            authority
                .connect(service.address)
                .await
                .unwrap()
                .get("/")
                .await
                .text(),
            "hello"
        );
    }
}

#[test]
fn an_error_names_the_file_and_the_cause_and_quotes_no_key() {
    let (Identity { chain, key }, folder) = (
        Authority::root().issue("a", 90),
        tempfile::tempdir().unwrap(),
    );
    let secret = key.lines().nth(1).unwrap();
    for (chain, key, expected) in [
        ("", &*key, "tls.crt: there is no `BEGIN CERTIFICATE` block"),
        (&chain[..200], &key, "tls.crt: a PEM block is cut off"),
        (
            &"#".repeat(2 << 20),
            &key,
            "tls.crt: the file is larger than 1 MiB",
        ),
        (
            "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
            &key,
            "tls.crt: certificate 1 is malformed",
        ),
        (
            &chain,
            &chain,
            "tls.key: there is no PKCS#8, RSA or EC private key",
        ),
        (
            &chain.replace("\n-----BEGIN", "\n----BEGIN"),
            &key,
            "tls.crt: a PEM block is cut off",
        ),
        (
            &format!("{}\n{chain}", &chain[..200]),
            &key,
            "tls.crt: a PEM block is cut off",
        ),
        (
            &format!(
                "{chain}{}",
                chain.replace("CERTIFICATE", "TRUSTED CERTIFICATE")
            ),
            &key,
            "tls.crt: a `TRUSTED CERTIFICATE` block can't be served",
        ),
        (
            &format!("{chain}-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"),
            &key,
            "tls.crt: certificate 3 is malformed",
        ),
        (
            &chain.replace("", "\0"),
            &key,
            "tls.crt: the file is UTF-16; convert it",
        ),
        (
            &chain,
            &format!("{key}{}", Authority::root().issue("a", 90).key),
            "tls.key: there are 2 private keys",
        ),
        (&chain, &key[..100], "tls.key: a PEM block is cut off"),
        (
            &chain,
            &key.replace("PRIVATE", "ENCRYPTED PRIVATE"),
            "tls.key: the key is encrypted",
        ),
    ] {
        write(
            folder.path(),
            &Identity {
                chain: chain.to_owned(),
                key: key.to_owned(),
            },
        );
        let error = load(folder.path()).unwrap_err().to_string();
        assert!(
            error.contains(expected) && !error.contains(secret),
            "{error}"
        );
    }
    let error = Tls::from_pem_files(&key, &key).unwrap_err().to_string();
    assert!(
        error.contains("not its contents") && !error.contains(secret),
        "{error}"
    );
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn each_kind_of_key_that_openssl_writes_is_served_to_its_client() {
    for (generate, block) in [
        (
            "genrsa -traditional -out tls.key 2048",
            "BEGIN RSA PRIVATE KEY",
        ),
        (
            "ecparam -genkey -name prime256v1 -out tls.key",
            "BEGIN EC PRIVATE KEY",
        ),
        (
            "genpkey -algorithm ed25519 -out tls.key",
            "BEGIN PRIVATE KEY",
        ),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().to_owned();
        let openssl = move |arguments: &str| openssl(&path, arguments);
        openssl(generate);
        openssl("req -x509 -key tls.key -subj /CN=shop -days 90 -text -out tls.crt");
        assert!(
            fs::read_to_string(folder.path().join("tls.key"))
                .unwrap()
                .contains(block)
        );

        let service = serve(builder(), load(folder.path()).unwrap()).await;
        let connect = format!(
            "s_client -verify_return_error -CAfile tls.crt -alpn h2 -connect {}",
            service.address
        );
        let transcript = tokio::task::spawn_blocking(move || openssl(&connect))
            .await
            .unwrap();
        assert!(transcript.contains("ALPN protocol: h2"), "{transcript}");
    }
}

#[test]
#[ignore = "needs openssl"]
fn what_openssl_writes_and_rustls_cannot_serve_is_refused_with_a_remedy() {
    const P256: &str = "ecparam -genkey -name prime256v1 -out tls.key";
    const SIGN: &str = "req -x509 -key tls.key -subj /CN=shop -out tls.crt";
    let cases: [(&[&str], &[&str]); 5] = [
        (
            &[
                P256,
                "req -new -key tls.key -subj /CN=shop -out request",
                "x509 -req -in request -key tls.key -out tls.crt",
            ],
            &[
                "tls.crt: the first certificate is X.509 version 1",
                "-addext",
            ],
        ),
        (
            &["ecparam -genkey -name secp256k1 -out tls.key", SIGN],
            &["tls.key: ", "curve secp256k1", "ec_paramgen_curve:P-256"],
        ),
        (
            &["ecparam -genkey -name secp521r1 -out tls.key", SIGN],
            &["tls.key: ", "curve P-521", "ec_paramgen_curve:P-256"],
        ),
        (
            &[P256, SIGN, "x509 -in tls.crt -outform DER -out tls.crt"],
            &["tls.crt: the file is binary", "openssl x509 -inform DER"],
        ),
        (
            &[
                P256,
                SIGN,
                "pkey -in tls.key -outform DER -out der",
                "pkey -inform DER -in der -outform DER -out tls.key",
            ],
            &["tls.key: the file is binary", "openssl pkey -inform DER"],
        ),
    ];
    for (commands, expected) in cases {
        let folder = tempfile::tempdir().unwrap();
        for command in commands {
            openssl(folder.path(), command);
        }
        let error = load(folder.path()).unwrap_err().to_string();
        assert!(expected.iter().all(|part| error.contains(part)), "{error}");
    }
}

fn openssl(folder: &Path, arguments: &str) -> String {
    let output = Command::new("openssl")
        .args(arguments.split(' '))
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{arguments}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}
