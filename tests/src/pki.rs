//! A certificate authority that lasts for one test, and both ends of TLS under it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::TcpStream;

use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::http::Client;

#[derive(Debug)]
pub struct Authority(CertifiedIssuer<'static, KeyPair>, String);

/// A server's certificates and key, as PEM.
#[derive(Debug)]
pub struct Identity {
    pub chain: String,
    pub key: String,
}

#[expect(
    deprecated,
    reason = "it builds in a fraction of the time that aws-lc takes"
)]
pub fn provider() -> CryptoProvider {
    ring::default_provider()
}

/// Valid until `days` from now, which may be in the past.
fn params(name: &str, days: i32) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.use_authority_key_identifier_extension = true;
    params.not_after = SystemTime::now().into();
    let span = Duration::from_hours(24) * days.unsigned_abs();
    if days < 0 {
        params.not_after -= span;
    } else {
        params.not_after += span;
    }
    params
}

fn authority_params(name: &str, days: i32) -> CertificateParams {
    let mut params = params(name, days);
    params.subject_alt_names.clear();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

impl Authority {
    pub fn root() -> Self {
        Self::named("root")
    }

    pub fn named(name: &str) -> Self {
        let (params, key) = (authority_params(name, 3650), KeyPair::generate().unwrap());
        Self(
            CertifiedIssuer::self_signed(params, key).unwrap(),
            name.to_owned(),
        )
    }

    #[must_use]
    pub fn intermediate(&self, days: i32) -> Self {
        let name = format!("intermediate of {}", self.1);
        let (params, key) = (authority_params(&name, days), KeyPair::generate().unwrap());
        Self(
            CertifiedIssuer::signed_by(params, key, &self.0).unwrap(),
            name,
        )
    }

    /// The certificate of `other`'s name and key, signed by this authority.
    pub fn cross_sign(&self, other: &Self, days: i32) -> String {
        let params = authority_params(&other.1, days);
        params.signed_by(other.0.key(), &self.0).unwrap().pem()
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// The chain ends with this authority's own certificate.
    pub fn issue(&self, host: &str, days: i32) -> Identity {
        self.sign(&params(host, days))
    }

    /// The same, for a certificate that is valid for 90 days from `start`.
    pub fn issue_from(&self, host: &str, start: SystemTime) -> Identity {
        let mut params = params(host, 90);
        params.not_before = start.into();
        self.sign(&params)
    }

    fn sign(&self, params: &CertificateParams) -> Identity {
        let key = KeyPair::generate().unwrap();
        let leaf = params.signed_by(&key, &self.0).unwrap();
        Identity {
            chain: leaf.pem() + &self.pem(),
            key: key.serialize_pem(),
        }
    }

    pub fn client_config(&self) -> ClientConfig {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        ClientConfig::builder_with_provider(provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth()
    }

    /// An HTTPS connection to a server whose certificate names its IP address.
    pub async fn connect(&self, address: SocketAddr) -> io::Result<Client> {
        let connector = TlsConnector::from(Arc::new(self.client_config()));
        let stream = TcpStream::connect(address).await?;
        Client::over(connector.connect(address.ip().into(), stream).await?).await
    }
}

impl Identity {
    pub fn acceptor(&self) -> TlsAcceptor {
        let chain = CertificateDer::pem_slice_iter(self.chain.as_bytes()).map(Result::unwrap);
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).unwrap();
        let config = ServerConfig::builder_with_provider(provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        Arc::new(config.with_single_cert(chain.collect(), key).unwrap()).into()
    }
}
