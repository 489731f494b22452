//! Signing in to a server with OAuth, and staying signed in.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::servers::*;
use crate::support::*;

/// Prints where the authorization server sends a browser that opens the address in `$1`.
fn redirect_script() -> String {
    let code = "fetch(process.argv[1], {redirect: 'manual'}).then((reply) => console.log(reply.headers.get('location')))";
    format!("{:?} -e \"{code}\" \"$1\"", program("node"))
}

/// A server that wants a sign-in, and a browser that approves it.
fn set_up(world: &World, settings: &str) -> Demo {
    let go_back =
        format!("{:?} -e 'fetch(process.argv[1].replace(\"localhost\", \"127.0.0.1\"))'", program("node"));
    world.set_env("BROWSER", world.executable("browser", &format!("{go_back} \"$({})\"", redirect_script())));
    Demo::on_http(world, &["oauth"], settings)
}

fn login(world: &World) -> Launch<'_> {
    world.myco(["mcp", "login", "demo"])
}

fn stored_file(world: &World) -> PathBuf {
    let mut files = world.files("~/.myco/auth/mcp").into_iter();
    files.find(|file| file.extension().is_some_and(|ending| ending == "json")).unwrap()
}

fn echoed(world: &World) -> String {
    world.run([echo("demo", "hi")]).results.remove(0).text
}

#[test]
fn a_sign_in_is_private_and_masked_and_lasts_until_the_sign_out() {
    let world = World::new();
    let server = set_up(&world, "");
    assert_has(&echoed(&world), "myco mcp login demo");
    assert_has(&login(&world).run().stdout, "Signed in");
    assert_eq!(server.received("/authorize")[0]["fields"]["resource"], format!("{}/mcp", server.address));
    assert_has(&world.myco(["mcp", "list"]).run().stdout, "signed in");

    let file = stored_file(&world);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let run = world.run([bash(&format!("cat {file:?}")), echo("demo", "hi")]);
    assert_has(&run.results[0].text, "token_endpoint");
    for secret in ["access-", "refresh-"] {
        assert_lacks(&run.results[0].text, secret);
    }
    assert_eq!(run.results[1].text, "hi");

    assert_has(&world.myco(["mcp", "logout", "demo"]).run().stdout, "Signed out");
    assert_eq!(server.received("/revoke").len(), 1);
    assert_lacks(&world.read(&file), "access-");
    assert_has(&echoed(&world), "myco mcp login demo");
}

#[test]
fn without_a_browser_the_last_address_can_be_pasted() {
    let world = World::new();
    let _server = Demo::on_http(&world, &["oauth"], "");
    let redirect = world.executable("redirect", &redirect_script());
    for (is_own_address, status) in [(false, 1), (true, 0)] {
        let mut myco = login(&world).open_stdin().spawn();
        wait_until("the request to paste", || myco.stderr().contains("Paste"));
        let address = myco.stderr().lines().find(|line| line.starts_with("http")).unwrap().to_owned();
        let last = world.sh(&format!("{redirect:?} '{address}'"));
        myco.send(&if is_own_address {
            last.trim().to_owned()
        } else {
            last.trim().replace("state=", "state=x")
        });
        myco.exits(status);
    }
    assert_eq!(echoed(&world), "hi");
}

#[test]
fn processes_that_renew_at_once_take_turns_and_all_stay_signed_in() {
    let world = World::new();
    let server = set_up(&world, "");
    login(&world).run();
    server.set_mood("expired");
    let checks: Vec<_> = (0..4).map(|_| world.myco(["mcp", "check", "demo"]).spawn()).collect();
    for check in checks {
        check.exits(0);
    }
    assert_eq!(server.received("/token").len(), 2);
    assert_eq!(echoed(&world), "hi");
}

#[test]
fn a_renewal_that_fails_for_now_keeps_the_sign_in_and_one_that_is_refused_ends_it() {
    let world = World::new();
    let server = set_up(&world, "");
    login(&world).run();
    server.set_mood("expired down");
    assert_has(&echoed(&world), "which is kept");
    server.set_mood("expired");
    assert_eq!(echoed(&world), "hi");
    server.set_mood("expired revoked");
    assert_has(&echoed(&world), "sign in again");
}

#[test]
fn a_running_conversation_takes_up_a_wider_sign_in() {
    let world = World::new();
    let server = set_up(&world, "");
    login(&world).run();
    let widen = bash(&format!("{:?} mcp login demo", myco_binary()));
    let run = world.run([demo("grow"), widen, demo("grow")]);
    assert_has(&run.results[0].text, "does not cover this");
    assert_eq!(server.received("/authorize")[1]["fields"]["scope"], "read write");
    assert_eq!(run.results[2].text, "grown");
}

#[test]
fn a_false_issuer_or_another_servers_metadata_gets_no_code() {
    for (mood, complaint) in [("forged", "another issuer"), ("foreign", "that of another server")] {
        let world = World::new();
        let server = set_up(&world, "");
        server.set_mood(mood);
        assert_has(&login(&world).exits(1).stderr, complaint);
        assert!(server.received("/token").is_empty());
    }
}

#[test]
fn a_configured_client_is_used_with_its_secret_and_its_scopes() {
    let world = World::new();
    let server = set_up(&world, "");
    let oauth = json!({"clientId": "mine", "clientSecret": "a:b", "scopes": "read write"});
    let settings = json!({"type": "http", "url": format!("{}/mcp", server.address), "oauth": oauth});
    world.config("");
    world.write("~/.claude.json", json!({"mcpServers": {"demo": settings}}).to_string());
    login(&world).run();
    assert!(server.received("/register").is_empty());
    assert_eq!(server.received("/authorize")[0]["fields"]["scope"], "read write");
    // "mine:a%3Ab"
    assert_eq!(server.received("/token")[0]["headers"]["authorization"], "Basic bWluZTphJTNBYg==");
}

#[test]
fn a_token_goes_only_to_the_address_that_it_is_for() {
    let world = World::new();
    let _server = set_up(&world, "");
    login(&world).run();
    let namesake = World::new();
    let other = Demo::on_http(&namesake, &[], "");
    world.config(&format!("[mcp.demo]\nurl = '{}/mcp'", other.address));
    assert_eq!(echoed(&world), "hi");
    assert!(other.received("tools/call")[0]["headers"]["authorization"].is_null());
    assert_has(&login(&world).exits(1).stderr, "asks for no sign-in");
}

#[test]
fn a_stored_sign_in_of_the_first_format_is_read() {
    let world = World::new();
    let server = set_up(&world, "");
    echoed(&world);
    fs::copy(fixture("v2/auth/mcp/sign-in.json"), stored_file(&world)).unwrap();
    assert_has(&world.myco(["mcp", "list"]).run().stdout, "signed in");
    assert_has(&echoed(&world), "sign in again");
    assert!(server.received("/token").is_empty());
}
