//! The client against real sockets: waits that only a cancellation can end.

use std::io::Read;
use std::net::TcpListener;
use std::thread;

use super::*;

const LONG: Duration = Duration::from_secs(600);

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

#[test]
fn cancelling_ends_a_handshake_or_an_upload_that_the_server_ignores() {
    let authority = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/tls/authority.pem");
    let env = [("SSL_CERT_FILE", authority.to_str().unwrap())].into_iter().collect();
    for scheme in ["https", "http"] {
        let ((listener, address), cancel) = (listen(), Cancel::new());
        let client = Client::new(&format!("{scheme}://{address}"), &env).unwrap();
        thread::scope(|scope| {
            let request = scope.spawn(|| client.post(&[], vec![0; 32 << 20], LONG, &cancel).err());
            let mut socket = listener.accept().unwrap().0;
            socket.read_exact(&mut [0]).unwrap();
            cancel.cancel();
            assert_eq!(request.join().unwrap(), Some(Error::Cancelled));
            // This ends only because the client closed its socket.
            assert!(std::io::copy(&mut socket, &mut std::io::sink()).unwrap_or(0) < 16 << 20);
        });
    }
}
