//! A gateway whose certificate a private authority signed.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::support::*;

/// Points `world` at a server that takes one connection, and says "Secure" if it gets a request.
fn serve_once(world: &World) {
    serve_once_as(world, "127.0.0.1", "tls/server.pem");
}

fn serve_once_as(world: &World, host: &str, certificate: &str) {
    let pem = fixture(certificate);
    let (certificate, key) =
        (CertificateDer::from_pem_file(&pem).unwrap(), PrivateKeyDer::from_pem_file(&pem).unwrap());
    #[expect(deprecated, reason = "ring is the one provider that myco builds")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ServerConfig::builder_with_provider(crypto).with_safe_default_protocol_versions().unwrap();
    let config = builder.with_no_client_auth().with_single_cert(vec![certificate], key).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    world.config(&format!("[providers.corp]\nbase_url = \"https://{host}:{port}/v1\""));
    std::thread::spawn(move || -> anyhow::Result<()> {
        let mut stream =
            BufReader::new(StreamOwned::new(ServerConnection::new(Arc::new(config))?, listener.accept()?.0));
        let head: Vec<_> =
            stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap_or("0");
        stream.read_exact(&mut vec![0; length.parse()?])?;
        let body = "data: {\"choices\":[{\"delta\":{\"content\":\"Secure\"}}]}\n\ndata: [DONE]\n\n";
        write!(stream.get_mut(), "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
        Ok(stream.get_mut().flush()?)
    });
}

#[test]
fn an_unknown_authority_is_not_retried_and_the_error_names_the_setting() {
    let world = World::new();
    serve_once(&world);
    let error = world.prompt("go").model("corp/big").exits(1).stderr;
    assert_has(&error, "SSL_CERT_FILE");
    assert_lacks(&error, "retr");
}

#[test]
fn an_authority_from_a_file_is_trusted() {
    let world = World::new();
    let authority = world.read(fixture("tls/authority.pem"));
    for pem in [format!("\u{feff}{}", authority.replace('\n', "\r\n")), authority] {
        serve_once(&world);
        let run = world.prompt("go").model("corp/big").env("SSL_CERT_FILE", world.write("ca.pem", pem)).run();
        assert_eq!(run.stdout.trim(), "Secure");
    }
    let run =
        world.prompt("go").model("corp/big").env("SSL_CERT_FILE", world.write("ca.pem", "words")).exits(1);
    assert_has(&run.stderr, "holds no certificate");
}

#[test]
fn each_fault_of_a_certificate_has_its_own_remedy() {
    let world = World::new();
    for (host, certificate, trusted, remedy) in [
        ("127.0.0.1", "tls/expired.pem", "tls/expired.pem", "must renew it"),
        ("localhost", "tls/server.pem", "tls/authority.pem", "with localhost in its subjectAltName"),
        (
            "127.0.0.1",
            "tls/marked-as-authority.pem",
            "tls/marked-as-authority.pem",
            "basicConstraints=CA:FALSE",
        ),
    ] {
        serve_once_as(&world, host, certificate);
        let run = world.prompt("go").model("corp/big").env("SSL_CERT_FILE", fixture(trusted)).exits(1);
        assert_has(&run.stderr, remedy);
        assert_lacks(&run.stderr, "private authority");
    }
}

#[test]
fn a_self_signed_certificate_made_as_advised_is_trusted() {
    let world = World::new();
    serve_once_as(&world, "127.0.0.1", "tls/self-signed.pem");
    let run = world.prompt("go").model("corp/big").env("SSL_CERT_FILE", fixture("tls/self-signed.pem")).run();
    assert_eq!(run.stdout.trim(), "Secure");
}
