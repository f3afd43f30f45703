//! The blocks of a PEM file. rustls skips what it doesn't expect, so we find them and it decodes them.
//!
//! No error repeats the parser's own, which may quote a line of the key.

use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

const MALFORMED: &str = "a PEM block is cut off or malformed";

struct Block {
    label: String,
    body: String,
}

impl Block {
    fn decode<T: PemObject>(&self) -> Result<T, String> {
        let Self { label, body } = self;
        let text = format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
        T::from_pem_slice(text.as_bytes()).map_err(|_| MALFORMED.to_owned())
    }

    fn is_key(&self) -> bool {
        self.label.ends_with("PRIVATE KEY")
    }
}

/// A block may start anywhere, since `cat` joins a file with no final newline to the next.
fn blocks(file: &[u8]) -> Result<Vec<Block>, String> {
    let text = String::from_utf8_lossy(file);
    let block = |rest: &str| {
        let (label, rest) = rest.split_once("-----")?;
        let (body, _) = rest.split_once(&format!("-----END {label}-----"))?;
        // The label may go into a message, so it must not be a piece of a key.
        let is_label = |byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b' ' | b'#' | b'.');
        (label.len() < 40 && label.bytes().all(is_label)).then(|| Block {
            label: label.to_owned(),
            body: body.split_whitespace().collect(),
        })
    };
    let blocks: Option<Vec<_>> = text.split("-----BEGIN ").skip(1).map(block).collect();
    // A marker that is left over belongs to a block whose other marker is damaged.
    let markers = text.matches("--BEGIN").count() + text.matches("--END").count();
    (blocks.filter(|blocks| markers == 2 * blocks.len())).ok_or_else(|| MALFORMED.to_owned())
}

/// Why `file` has no `wanted` block. `tool` is the `openssl` command for its kind.
fn not_found(file: &[u8], wanted: &str, tool: &str) -> String {
    if file.windows(5).any(|bytes| bytes == b"-\0-\0-") {
        "the file is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`".to_owned()
    } else if str::from_utf8(file).is_err() {
        format!(
            "the file is binary, and must be PEM text; convert DER with `openssl {tool} -inform DER`, \
             or PKCS#12 with `openssl pkcs12 -nodes`"
        )
    } else {
        format!("there is no {wanted}; the file must be PEM")
    }
}

pub(super) fn certificates(file: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let mut chain = Vec::new();
    for block in blocks(file)? {
        if block.label == "CERTIFICATE" {
            chain.push(block.decode()?);
        } else if !block.is_key() && !block.label.ends_with(" PARAMETERS") {
            return Err(format!(
                "a `{}` block can't be served; remove it, or make `CERTIFICATE` blocks of it \
                 with `openssl x509` or `openssl pkcs7 -print_certs`",
                block.label
            ));
        }
    }
    if chain.is_empty() {
        return Err(not_found(file, "`BEGIN CERTIFICATE` block", "x509"));
    }
    Ok(chain)
}

pub(super) fn key(file: &[u8]) -> Result<PrivateKeyDer<'static>, String> {
    let mut keys = blocks(file)?;
    keys.retain(Block::is_key);
    keys.dedup_by(|one, other| one.body == other.body);
    match &keys[..] {
        [key] if key.label.contains("ENCRYPTED") || key.body.contains(",ENCRYPTED") => {
            Err("the key is encrypted; decrypt it with `openssl pkey`".to_owned())
        }
        [key]
            if matches!(
                &*key.label,
                "PRIVATE KEY" | "RSA PRIVATE KEY" | "EC PRIVATE KEY"
            ) =>
        {
            key.decode()
        }
        [] | [_] => Err(not_found(file, "PKCS#8, RSA or EC private key", "pkey")),
        _ => Err(format!(
            "there are {} private keys; keep only the certificate's",
            keys.len()
        )),
    }
}
