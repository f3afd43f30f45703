//! A certificate chain and its key in PEM files, which may be replaced at any time.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock};

use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::server::{ClientHello, ResolvesServerCert};
use tokio_rustls::rustls::sign::CertifiedKey;
use tokio_rustls::rustls::{Error, InconsistentKeys};

use super::chain::Dates;
use super::pem;
use super::x509::Certificate;
use crate::support::events::info;
use crate::support::sync::{lock, read, write};

/// The most bytes of one file.
const LIMIT: u64 = 1 << 20;

pub(super) struct Files {
    source: Source,
    /// What the files held when `current` was made from them.
    contents: Mutex<[Vec<u8>; 2]>,
    current: RwLock<Arc<CertifiedKey>>,
}

struct Source {
    chain: PathBuf,
    key: PathBuf,
    provider: Arc<CryptoProvider>,
}

impl Files {
    pub(super) fn load(
        chain: &Path,
        key: &Path,
        provider: Arc<CryptoProvider>,
    ) -> Result<Self, String> {
        // The process may change its directory. Links stay as they are, since a rotation swaps one.
        let [chain, key] =
            [chain, key].map(|path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
        let source = Source {
            chain,
            key,
            provider,
        };
        let contents = source.read()?;
        Ok(Self {
            current: RwLock::new(source.parse(&contents)?),
            contents: Mutex::new(contents),
            source,
        })
    }

    pub(super) fn current(&self) -> Arc<CertifiedKey> {
        read(&self.current).clone()
    }

    /// It compares contents, since a swapped link need not change a file's time or size.
    pub(super) fn reload(&self) -> Result<(), String> {
        let attempt = || {
            let (contents, known) = (self.source.read()?, &mut *lock(&self.contents));
            if contents != *known {
                let pair = self.source.parse(&contents)?;
                self.refuse_if_worse(&pair)?;
                (*write(&self.current), *known) = (pair, contents);
                info!(
                    "serving the new certificate in {}",
                    self.source.chain.display()
                );
            }
            Ok(())
        };
        // The swap may have come between the two reads.
        attempt().or_else(|_: String| attempt())
    }

    /// Each reload asks again, so a pair that came early is taken when its time comes.
    fn refuse_if_worse(&self, new: &CertifiedKey) -> Result<(), String> {
        match Dates::of(&new.cert).zip(Dates::of(&self.current().cert)) {
            Some((new, old)) if new.is_worse_than(&old) => Err(format!(
                "{}: {} {}",
                self.source.chain.display(),
                new.weakest.name(),
                new.weakest.fault().unwrap_or_default()
            )),
            _ => Ok(()),
        }
    }
}

impl ResolvesServerCert for Files {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current())
    }
}

impl std::fmt::Debug for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Files")
            .field("chain", &self.source.chain)
            .finish_non_exhaustive()
    }
}

impl Source {
    fn read(&self) -> Result<[Vec<u8>; 2], String> {
        Ok([contents(&self.chain)?, contents(&self.key)?])
    }

    fn parse(&self, [chain_text, key_text]: &[Vec<u8>; 2]) -> Result<Arc<CertifiedKey>, String> {
        let (chain_file, key_file) = (self.chain.display(), self.key.display());
        let chain = pem::certificates(chain_text).map_err(|why| format!("{chain_file}: {why}"))?;
        let parsed = chain.iter().zip(1..).map(|(der, number)| {
            Certificate::parse(der)
                .ok_or_else(|| format!("{chain_file}: certificate {number} is malformed"))
        });
        let parsed = parsed.collect::<Result<Vec<_>, _>>()?;
        if parsed.first().is_some_and(|leaf| leaf.is_version_1) {
            return Err(format!(
                "{chain_file}: the first certificate is X.509 version 1, which rustls can't serve; \
                 issue it again with an extension, as `openssl req -addext subjectAltName=DNS:NAME` \
                 and `openssl x509 -req -copy_extensions copy` do"
            ));
        }
        let key = pem::key(key_text).map_err(|why| format!("{key_file}: {why}"))?;
        let pair = CertifiedKey::from_der(chain, key, &self.provider);
        pair.map(Arc::new).map_err(|error| match error {
            Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => {
                format!("{key_file}: the key doesn't match the first certificate in {chain_file}")
            }
            Error::InvalidCertificate(cause) => {
                format!("{chain_file}: the first certificate can't be used: {cause:?}")
            }
            _ => {
                let rare = parsed.first().and_then(|leaf| leaf.rare_key);
                format!(
                    "{key_file}: the crypto provider can't use a key {}; get a certificate for an RSA key \
                     of 2048 to 4096 bits, or for one from \
                     `openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256`",
                    rare.unwrap_or("of this kind, size or curve")
                )
            }
        })
    }
}

fn contents(path: &Path) -> Result<Vec<u8>, String> {
    // A key in place of its path must not end up in a message.
    if path.to_string_lossy().contains("-----BEGIN") {
        return Err("a path holds PEM text; pass the file's path, not its contents".to_owned());
    }
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LIMIT + 1).read_to_end(&mut bytes));
    match read {
        Err(error) => Err(format!("{}: {error}", path.display())),
        Ok(length) if length as u64 > LIMIT => {
            Err(format!("{}: the file is larger than 1 MiB", path.display()))
        }
        Ok(_) => Ok(bytes),
    }
}
