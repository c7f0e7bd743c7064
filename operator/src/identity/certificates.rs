//! X.509 authorities and their short-lived certificates.

use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose as Usage, IsCa, KeyPair,
    KeyUsagePurpose,
};

use super::{error::IdentityError, seed::Seed};

/// A PKCS #8 document for an Ed25519 key is this, then the key's 32 bytes (RFC 8410).
const PKCS8_PREFIX: [u8; 16] = [0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20];
/// How far a node's clock may lag behind the operator's.
const CLOCK_SKEW_SECONDS: u64 = 3600;

/// The span of one certificate, in seconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Validity {
    pub issued: u64,
    pub expires: u64,
}

impl Validity {
    /// A certificate is replaced after a third of its life. Each holder has its own phase, so that hundreds of tenants
    /// do not rotate in the same second.
    pub fn at(holder: &Seed, lifetime_seconds: u64, now: u64) -> Self {
        let period = (lifetime_seconds / 3).max(1);
        let [a, b, c, d, ..] = holder.derive("phase").0;
        let phase = u64::from(u32::from_le_bytes([a, b, c, d]));
        let issued = now - (now + phase) % period;
        Self { issued, expires: issued + lifetime_seconds }
    }

    pub fn renews(self) -> u64 {
        self.issued + (self.expires - self.issued) / 3
    }
}

pub struct Authority {
    seed: Seed,
    issuer: CertifiedIssuer<'static, KeyPair>,
}

impl Authority {
    pub fn new(seed: Seed, name: &str) -> Result<Self, IdentityError> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, format!("{name} {}", seed.fingerprint()));
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(Self { issuer: CertifiedIssuer::self_signed(params, key(&seed.derive("key"))?)?, seed })
    }

    pub fn certificate(&self) -> String {
        self.issuer.pem()
    }

    pub fn client(&self, name: &str, validity: Validity) -> Result<String, IdentityError> {
        self.issue(&[name.to_owned()], vec![Usage::ClientAuth], validity)
    }

    pub fn server(&self, names: &[String], validity: Validity) -> Result<String, IdentityError> {
        self.issue(names, vec![Usage::ServerAuth], validity)
    }

    /// For servers that also connect to each other.
    pub fn peer(&self, names: &[String], validity: Validity) -> Result<String, IdentityError> {
        self.issue(names, vec![Usage::ServerAuth, Usage::ClientAuth], validity)
    }

    /// A certificate and its new key in one PEM file, so that a reader can never pair one with the other's successor.
    fn issue(&self, names: &[String], usages: Vec<Usage>, validity: Validity) -> Result<String, IdentityError> {
        let instant = |seconds| (SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).into();
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name.push(DnType::CommonName, "Spoor");
        params.not_before = instant(validity.issued.saturating_sub(CLOCK_SKEW_SECONDS));
        params.not_after = instant(validity.expires);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = usages;
        params.use_authority_key_identifier_extension = true;
        let key = key(&self.seed.derive("leaves").derive(names.join(",")).derive(validity.issued.to_string()))?;
        Ok(params.signed_by(&key, &self.issuer)?.pem() + &key.serialize_pem())
    }
}

fn key(seed: &Seed) -> Result<KeyPair, rcgen::Error> {
    KeyPair::try_from([&PKCS8_PREFIX[..], &seed.0].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_is_replaced_with_two_thirds_of_its_life_left() {
        let holder = Seed::new([1; 32]);
        let mut previous = Validity::at(&holder, 90, 1_000_000);
        for now in 1_000_001..1_000_300 {
            let validity = Validity::at(&holder, 90, now);
            assert!(validity.issued <= now && validity.expires > now + 60);
            assert_eq!(validity != previous, now == previous.renews());
            previous = validity;
        }
    }

    #[test]
    fn issuing_is_repeatable_and_each_period_has_a_new_key() {
        let issue = |issued| {
            let authority = Authority::new(Seed::new([1; 32]), "test").unwrap();
            authority.client("graph", Validity { issued, expires: issued + 90 }).unwrap()
        };
        let key = |pem: String| pem.split_once("BEGIN PRIVATE KEY").unwrap().1.to_owned();
        assert_eq!(issue(1_000_000), issue(1_000_000));
        assert_ne!(key(issue(1_000_000)), key(issue(1_000_030)));
    }
}
