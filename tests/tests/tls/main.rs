//! HTTPS inside `serve`, with rustls, curl and OpenSSL.

mod files;
mod serving;
mod validity;
mod websockets;

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use axum::Router;
use axum::routing::get;
use operability::tls::rustls_0_23::{Peer, Tls};
use operability::{Builder, Error};
use operability_tests::pki::{Identity, provider};
use operability_tests::service::Service;

fn app() -> Router {
    let peer = async |peer: Peer| {
        format!(
            "{} {}",
            peer.address().unwrap().ip(),
            peer.certificates().len()
        )
    };
    Router::new()
        .route("/", get("hello"))
        .route("/peer", get(peer))
}

fn write(folder: &Path, identity: &Identity) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("tls.crt"), &identity.chain).unwrap();
    fs::write(folder.join("tls.key"), &identity.key).unwrap();
}

fn load(folder: &Path) -> Result<Tls, Error> {
    let _ = provider().install_default();
    Tls::from_pem_files(folder.join("tls.crt"), folder.join("tls.key"))
}

/// The files are gone afterwards, which status warns of.
fn tls_of(identity: &Identity) -> Tls {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), identity);
    load(folder.path()).unwrap()
}

/// It goes through `bind`, as a service with a slow start does.
async fn serve(builder: Builder, tls: Tls) -> Service {
    let ops = builder.build().unwrap();
    let server = ops.bind("127.0.0.1:0").await.unwrap();
    let address: SocketAddr = server.local_addr();
    let mut serving = server.serve(app()).tls(tls).into_future();
    assert!(futures_util::poll!(&mut serving).is_pending());
    Service {
        ops,
        address,
        serving: tokio::spawn(serving),
    }
}
