//! Certificates that run out, and HTTPS.

use operability::Status::{Fail, Pass, Warn};
use operability::checks::reqwest_0_13;
use operability::checks::rustls_0_23::{PrivateCa, certificate_expiry};
use operability_tests::pki::{Authority, Identity};
use operability_tests::service::listener;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{install_crypto, is, network, reading};

const HOST: &str = "127.0.0.1";

/// The address of a server that answers any request with 204.
async fn server(identity: &Identity) -> String {
    install_crypto();
    let (listener, acceptor) = (listener().await, identity.acceptor());
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            if let Ok(mut stream) = acceptor.accept(stream).await {
                let _ = stream.read(&mut [0; 1024]).await;
                let _ = stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await;
                let _ = stream.shutdown().await;
            }
        }
    });
    address
}

#[tokio::test]
async fn expiry_warns_before_it_fails() {
    let root = Authority::root();
    let ca = PrivateCa::from_pem(root.pem()).unwrap();
    let check = async |identity| ca.certificate_expiry(&server(&identity).await, 14).await;

    let fresh = check(root.issue(HOST, 90)).await;
    is(&fresh, Pass, "");
    assert!((89.9..=90.0).contains(&reading(&fresh, "days")));
    is(&check(root.issue(HOST, 10)).await, Warn, "expires in ");
    is(&check(root.issue(HOST, -1)).await, Fail, "expired");
    is(
        &check(root.issue("other.example", 90)).await,
        Fail,
        "not valid for name",
    );

    let by_intermediate = check(root.intermediate(5).issue(HOST, 90)).await;
    is(&by_intermediate, Warn, "expires in ");
    assert!((4.9..=5.0).contains(&reading(&by_intermediate, "days")));

    let mut with_a_relic = root.issue(HOST, 90);
    with_a_relic.chain += &root.intermediate(-100).pem();
    is(&check(with_a_relic).await, Pass, "");
}

#[tokio::test]
async fn the_system_does_not_trust_a_private_authority() {
    let address = server(&Authority::root().issue(HOST, 90)).await;
    is(
        &certificate_expiry(&address, 14).await,
        Fail,
        "UnknownIssuer",
    );
}

#[test]
fn a_path_in_place_of_the_pem_is_refused() {
    let error = PrivateCa::from_pem("ca.pem").unwrap_err().to_string();
    assert!(error.contains("not its path"), "{error}");
}

#[tokio::test]
async fn https_goes_by_the_clients_own_trust() {
    let root = Authority::root();
    let client = network::client().tls_backend_preconfigured(root.client_config());
    let client = client.build().unwrap();
    let check = async |identity| {
        let url = format!("https://{}", server(&identity).await);
        reqwest_0_13::connectivity(client.get(url)).await
    };
    is(&check(root.issue(HOST, 90)).await, Pass, "");
    is(&check(root.issue(HOST, -1)).await, Fail, "expired");
}
