//! The certificate authorities that a server's certificate is checked against.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};

use super::Error;
use crate::base::files;
use crate::config::Environment;

const MAX_FILE_BYTES: u64 = 16 << 20;
/// Where Debian, Fedora, SUSE, and Alpine and macOS keep the system's authorities in one file.
const SYSTEM_FILES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// The system's authorities, and those of `SSL_CERT_FILE` besides.
pub struct Authorities {
    added_file: Option<PathBuf>,
}

impl Authorities {
    pub fn new(env: &Environment) -> Self {
        Self { added_file: env.get("SSL_CERT_FILE").map(PathBuf::from) }
    }

    pub fn tls_config(&self) -> Result<TlsConfig, Error> {
        let roots = match &self.added_file {
            None => RootCerts::PlatformVerifier,
            // The platform's verifier would trust that file alone, and so no public server any more.
            Some(file) => {
                let added = read_certificates(file);
                let mut all = added.map_err(|error| Error::Fatal(format!("SSL_CERT_FILE: {error:#}")))?;
                let system = SYSTEM_FILES.iter().find_map(|file| read_certificates(Path::new(file)).ok());
                all.extend(system.unwrap_or_default());
                all.into()
            }
        };
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter to build")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        Ok(TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(crypto).build())
    }
}

fn read_certificates(file: &Path) -> Result<Vec<Certificate<'static>>> {
    let pem = files::read_text(file, MAX_FILE_BYTES)?;
    let pem = pem.with_context(|| format!("{} does not exist", file.display()))?;
    let mut certificates = Vec::new();
    for item in ureq::tls::parse_pem(pem.as_bytes()) {
        if let Ok(PemItem::Certificate(certificate)) = item {
            certificates.push(certificate);
        }
    }
    ensure!(!certificates.is_empty(), "{} holds no certificate in PEM format", file.display());
    Ok(certificates)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_authorities_adds_to_those_of_the_system() {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/tls/authority.pem");
        let config = Authorities { added_file: Some(file) }.tls_config().unwrap();
        let RootCerts::Specific(roots) = config.root_certs() else { panic!("the file was not used") };
        assert!(roots.len() > 1, "the system's authorities are missing; is ca-certificates installed?");
    }
}
