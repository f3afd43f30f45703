//! Which servers the tool's TLS clients believe.

use std::sync::Arc;

use tokio_rustls::rustls::client::WebPkiServerVerifier;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{
    self, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

use crate::Error;

pub(crate) fn server_name(name: &str) -> Result<ServerName<'static>, Error> {
    ServerName::try_from(name.trim().to_owned())
        .map_err(|_| Error::new(format!("`{name}` is not a host name or an IP address")))
}

/// Trusts the certificates in `pem` and no others.
pub(crate) fn only(pem: &[u8]) -> Result<ClientConfig, Error> {
    let given: Vec<_> = CertificateDer::pem_slice_iter(pem)
        .collect::<Result<_, _>>()
        .map_err(|error| Error::new(format!("it is not valid PEM: {error}")))?;
    if given.is_empty() {
        return Err(Error::new("it holds no PEM certificate"));
    }
    let mut roots = RootCertStore::empty();
    for certificate in &given {
        roots.add(certificate.clone()).map_err(Error::new)?;
    }
    config(roots, given)
}

/// Trusts the authorities that this machine does.
pub(crate) fn system() -> Result<ClientConfig, Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        return Err(Error::new(
            "this machine trusts no authority; give --tls-ca",
        ));
    }
    config(roots, Vec::new())
}

fn config(
    roots: RootCertStore,
    given: Vec<CertificateDer<'static>>,
) -> Result<ClientConfig, Error> {
    #[allow(deprecated, reason = "ring builds much faster than aws-lc")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
    let chains = chains.build().map_err(Error::new)?;
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(Error::new)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Trust { given, chains }))
        .with_no_client_auth())
}

/// Accepts a chain to a given certificate, or a given certificate itself. `openssl req -x509` marks
/// a self-signed certificate as an authority, and rustls refuses to see one of those on a server.
#[derive(Debug)]
struct Trust {
    given: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.given.iter().any(|given| given == leaf) {
            return Ok(ServerCertVerified::assertion());
        }
        self.chains
            .verify_server_cert(leaf, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, leaf, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, leaf, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
