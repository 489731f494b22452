//! The client against real sockets: a proxy, and waits that only a cancellation can end.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use super::*;

const LONG: Duration = Duration::from_secs(600);

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

/// The first line of a request without a body.
fn read_head(socket: &TcpStream) -> String {
    let lines = BufReader::new(socket).lines().map(Result::unwrap);
    lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().remove(0)
}

#[test]
fn requests_share_one_tunnel_through_a_proxy() {
    let ((proxy, proxy_address), (_origin, address)) = (listen(), listen());
    let server = thread::spawn(move || {
        let mut socket = proxy.accept().unwrap().0;
        let ok = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi";
        ["HTTP/1.1 200 OK\r\n\r\n", ok, ok].map(|answer| {
            let first_line = read_head(&socket);
            socket.write_all(answer.as_bytes()).unwrap();
            first_line
        })
    });
    let mut client = Client::new(&format!("http://{address}/v1"), &Environment::default()).unwrap();
    client.proxy = Some(ureq::Proxy::new(&proxy_address).unwrap());
    for _ in 0..2 {
        assert_eq!(client.delete(&[], LONG, &Cancel::new()).unwrap().text(10).unwrap(), "hi");
    }
    let tunnel = format!("CONNECT {address} HTTP/1.1");
    assert_eq!(server.join().unwrap(), [&tunnel, "DELETE /v1 HTTP/1.1", "DELETE /v1 HTTP/1.1"]);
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
