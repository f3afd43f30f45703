//! The few fields of a certificate that we judge it by (RFC 5280, section 4.1). rustls shows none.

use der::asn1::{AnyRef, GeneralizedTime, UtcTime};
use der::{Decode, Reader, SliceReader, Tag, Tagged};

use crate::support::text::one_line;

// Object identifiers, as DER encodes them.
const COMMON_NAME: &[u8] = b"\x55\x04\x03";
const SUBJECT_KEY_ID: &[u8] = b"\x55\x1d\x0e";
const AUTHORITY_KEY_ID: &[u8] = b"\x55\x1d\x23";

/// The keys that OpenSSL makes and some crypto provider lacks, by the start of their identifiers.
const RARE_KEYS: [(&[u8], &str); 6] = [
    (b"\x2b\x81\x04\x00\x0a", "on the curve secp256k1"),
    (b"\x2b\x81\x04\x00\x21", "on the curve P-224"),
    (b"\x2b\x81\x04\x00\x23", "on the curve P-521"),
    (b"\x2b\x24\x03\x03\x02\x08", "on a Brainpool curve"),
    (b"\x2b\x65\x71", "on the curve Ed448"),
    (b"\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0a", "for RSA-PSS only"),
];

#[derive(Debug, Clone)]
pub(super) struct Certificate {
    pub(super) is_version_1: bool,
    pub(super) common_name: Option<String>,
    /// The first and the last second, as Unix times.
    pub(super) not_before: u64,
    pub(super) not_after: u64,
    pub(super) rare_key: Option<&'static str>,
    subject: Party,
    issuer: Party,
}

#[derive(Debug, Clone)]
struct Party {
    name: Vec<u8>,
    key_id: Option<Vec<u8>>,
}

impl Certificate {
    pub(super) fn parse(der: &[u8]) -> Option<Self> {
        let signed = parts(*parts(AnyRef::from_der(der).ok()?).first()?);
        let is_version_1 = !signed.first()?.tag().is_context_specific();
        let [
            _serial,
            _algorithm,
            issuer,
            validity,
            subject,
            key,
            rest @ ..,
        ] = &signed[usize::from(!is_version_1)..]
        else {
            return None;
        };
        let [not_before, not_after] = parts(*validity)[..] else {
            return None;
        };
        let extensions = rest.last().and_then(|tagged| parts(*tagged).pop());
        let extension = |id| AnyRef::from_der(find(parts(extensions?), id)?.value()).ok();
        let authority_key = extension(AUTHORITY_KEY_ID)
            .and_then(|fields| parts(fields).into_iter().next())
            .filter(|first| first.tag().number().value() == 0);
        let party = |name: &AnyRef<'_>, key_id: Option<AnyRef<'_>>| Party {
            name: name.value().to_vec(),
            key_id: key_id.map(|id| id.value().to_vec()),
        };
        let algorithm = parts(*parts(*key).first()?);
        let is_key = |id| algorithm.iter().any(|part| part.value().starts_with(id));
        Some(Self {
            is_version_1,
            common_name: find(parts(*subject).into_iter().flat_map(parts), COMMON_NAME)
                .map(|name| one_line(&String::from_utf8_lossy(name.value()))),
            not_before: seconds(not_before),
            not_after: seconds(not_after),
            rare_key: (RARE_KEYS.into_iter()).find_map(|(id, words)| is_key(id).then_some(words)),
            subject: party(subject, extension(SUBJECT_KEY_ID)),
            issuer: party(issuer, authority_key),
        })
    }

    /// As far as names and key identifiers tell. Clients check the signature.
    pub(super) fn is_issued_by(&self, other: &Self) -> bool {
        let (wanted, found) = (&self.issuer, &other.subject);
        let key_ids = wanted.key_id.as_ref().zip(found.key_id.as_ref());
        wanted.name == found.name && key_ids.is_none_or(|(wanted, found)| wanted == found)
    }
}

/// What a sequence or a set holds, up to anything malformed.
fn parts(whole: AnyRef<'_>) -> Vec<AnyRef<'_>> {
    let Ok(mut reader) = SliceReader::new(whole.value()) else {
        return Vec::new();
    };
    std::iter::from_fn(|| reader.decode::<AnyRef<'_>>().ok()).collect()
}

/// The last part of the sequence that starts with `id`.
fn find<'a>(sequences: impl IntoIterator<Item = AnyRef<'a>>, id: &[u8]) -> Option<AnyRef<'a>> {
    let mut sequences = sequences.into_iter().map(parts);
    let has_id = |parts: &Vec<AnyRef<'_>>| parts.first().is_some_and(|first| first.value() == id);
    sequences.find(has_id)?.pop()
}

/// The parser refuses a time before 1970, which is as good as 0.
fn seconds(time: AnyRef<'_>) -> u64 {
    let since_1970 = match time.tag() {
        Tag::UtcTime => (time.decode_as::<UtcTime>()).map(|time| time.to_unix_duration()),
        _ => (time.decode_as::<GeneralizedTime>()).map(|time| time.to_unix_duration()),
    };
    since_1970.unwrap_or_default().as_secs()
}
