//! `/forward`, through the real ssh.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use super::*;

/// A server that answers a connection with all that it sent, in capitals, and closes it. Returns its port.
fn start_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut request = String::new();
            let _ = client.read_to_string(&mut request);
            let _ = client.write_all(request.to_uppercase().as_bytes());
        }
    });
    port
}

/// Sends the command, and returns the port that it reports. The remote is this machine, so that is another one.
fn forward(terminal: &mut Terminal, target: &str) -> u16 {
    terminal.enter(&format!("/forward {target}")).expect("http://127.0.0.1:");
    terminal.wait_until("the whole report", |terminal| terminal.unseen().contains("until"));
    terminal.unseen().split(' ').next().unwrap().parse().unwrap()
}

fn exchange(port: u16, request: &str) -> String {
    let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
    server.write_all(request.as_bytes()).unwrap();
    server.shutdown(Shutdown::Write).unwrap();
    let mut answer = String::new();
    server.read_to_string(&mut answer).unwrap();
    answer
}

/// By the kernel's table, since a port that was given up may be another test's by now.
fn is_listening(pid: u32, port: u16) -> bool {
    let table = std::fs::read_to_string("/proc/net/tcp").unwrap();
    let rows = table.lines().filter(|row| row.contains(&format!("0100007F:{port:04X} 00000000:0000 0A")));
    let sockets: Vec<_> =
        rows.map(|row| format!("socket:[{}]", row.split_whitespace().nth(9).unwrap())).collect();
    let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
    descriptors
        .flat_map(|it| it.path().read_link())
        .any(|it| sockets.iter().any(|socket| it.as_os_str() == &**socket))
}

#[test]
fn a_port_is_on_loopback_until_it_is_stopped_or_the_session_ends() {
    let world = World::new();
    world.remote("gpu");
    let far_port = start_server();
    let mut terminal = world.repl().terminal();
    let pid = terminal.pid();
    for (target, ending) in [("gpu", "/forward stop"), ("gpu:127.0.0.1", "/new")] {
        let port = forward(&mut terminal, &format!("{target}:{far_port}"));
        assert!(is_listening(pid, port));
        let long = "notebook ".repeat(50_000);
        assert_eq!(exchange(port, "hello"), "HELLO");
        assert!(exchange(port, &long) == long.to_uppercase());
        terminal.enter("/forward").expect(&format!("{far_port} is at http://127.0.0.1:{port}"));
        terminal.enter(ending);
        wait_until("the port to close", || !is_listening(pid, port));
    }
    assert!(world.ssh_calls().iter().any(|call| call.contains(&format!("-W localhost:{far_port}"))));
}

#[test]
fn what_cannot_be_forwarded_is_said() {
    let world = World::new();
    world.remote("gpu");
    world.remote("strict");
    world.remote("locked").ssh_options("PubkeyAuthentication no");
    let settings = world.root.join("ssh/strict.sshd");
    world.write(&settings, world.read(&settings) + "AllowTcpForwarding no\n");
    let port = start_server();
    let mut terminal = world.repl().terminal();
    let refusals = [
        ("gpu".to_owned(), "takes HOST:PORT"),
        ("gpu:70000".to_owned(), "from 1 to 65535"),
        (format!("gpu:-x:{port}"), "NODE is"),
        (format!("local:{port}"), "here already"),
        (format!("gpu/docker/web:{port}"), "no ssh alias"),
        (format!("strict:{port}"), "forwards no ports"),
        (format!("locked:{port}"), "Permission denied"),
        ("stop".to_owned(), "no such forward"),
    ];
    for (arguments, cause) in refusals {
        terminal.enter(&format!("/forward {arguments}")).expect(cause);
    }
    // A port that is bound and not listened on refuses connections, and no other test can take it.
    let bound = TcpStream::connect(("127.0.0.1", port)).unwrap();
    terminal.enter(&format!("/forward gpu:{}", bound.local_addr().unwrap().port())).expect("Nothing");
}
