//! `myco --mode host`, spoken to directly.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};

use crossbeam_channel::Receiver;

use super::*;

struct Host {
    child: Child,
    messages: Receiver<Value>,
}

impl Host {
    fn start(world: &World) -> Self {
        let mut command = world.command(host_binary());
        let mut child =
            command.args(["--mode", "host"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, (sender, messages)) =
            (BufReader::new(child.stdout.take().unwrap()), crossbeam_channel::unbounded());
        std::thread::spawn(move || {
            let mut line = String::new();
            while output.read_line(&mut line).unwrap() > 0 {
                if line != "\n" {
                    let message: Value = serde_json::from_str(&line).expect(&line);
                    output
                        .read_exact(&mut vec![0; message["payload"].as_u64().unwrap_or(0) as usize])
                        .unwrap();
                    let _ = sender.send(message);
                }
                line.clear();
            }
        });
        Self { child, messages }
    }

    fn send(&mut self, line: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    fn run(&mut self, id: u32, command: &str) {
        self.send(task(id, "run", "bash", json!({"command": command})).to_string());
    }

    #[track_caller]
    fn next(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        std::iter::from_fn(|| self.messages.recv_timeout(PATIENCE).ok())
            .find(is_wanted)
            .expect("the host answers")
    }

    #[track_caller]
    fn response(&self) -> Value {
        self.next(|message| message.get("method").is_none())
    }

    #[track_caller]
    fn exits(&mut self) {
        assert!(wait_for("the host to exit", || self.child.try_wait().unwrap()).success());
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn task(id: u32, method: &str, name: &str, input: Value) -> Value {
    let caller = json!({"agent": {"id": "a", "role": null}, "turn": {"session": "a", "number": 1}, "confinement": "none"});
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": {"caller": caller, "name": name, "input": input}})
}

/// The recorded exchange: whether the agent sent each line, and the line.
fn recording() -> Vec<(bool, String)> {
    let text = std::fs::read_to_string(fixture("v1/host-exchange.txt")).unwrap();
    text.lines().map(|line| (line.starts_with('>'), line[2..].to_owned())).collect()
}

/// Every field that `old` has, `new` has too, of the same type.
#[track_caller]
fn assert_keeps_shape(old: &Value, new: &Value) {
    assert_eq!(std::mem::discriminant(old), std::mem::discriminant(new), "{old} has become {new}");
    old.as_object().into_iter().flatten().for_each(|(name, value)| assert_keeps_shape(value, &new[name]));
}

#[test]
fn this_host_answers_a_version_1_agent() {
    let world = World::new();
    let mut host = Host::start(&world);
    for (is_from_agent, line) in recording() {
        if is_from_agent {
            host.send(line);
            continue;
        }
        let old: Value = serde_json::from_str(&line).unwrap();
        let new = host.next(|new| new["id"] == old["id"] && new["method"] == old["method"]);
        assert_keeps_shape(&old, &new);
        assert_eq!(old["result"]["exit_code"], new["result"]["exit_code"]);
        assert_eq!(old["params"]["protocol"], new["params"]["protocol"]);
    }
    assert_eq!(world.read("made.txt"), "hello\n");
}

#[test]
fn this_agent_drives_a_version_1_host() {
    let world = World::new();
    let (old, recording) = (world.remote("old"), recording());
    let play = |(is_from_agent, line): &(bool, String)| match is_from_agent {
        true => "read -r line || exit; printf '%s\\n' \"$line\" >> heard\n".to_owned(),
        false => format!("cat <<'END'\n{line}\nEND\n"),
    };
    world.executable(old.myco(), &(recording.iter().map(play).collect::<String>() + "cat > /dev/null"));
    world.config("[limits]\nheartbeat_secs = 600\n[hosts.old]\ncwd = \".\"\n");
    let run = world.run(
        [bash("echo one; exit 3"), create("made.txt", "hello\n"), view("missing")]
            .map(|reply| reply.on("old")),
    );
    assert_ok(&run.results[0], "one\n");
    assert_ok(&run.results[1], "made.txt");
    assert_failed(&run.results[2], "missing");
    let heard = world.read(old.path("heard"));
    for ((_, old), new) in recording.iter().filter(|(is_from_agent, _)| *is_from_agent).zip(heard.lines()) {
        assert_keeps_shape(&serde_json::from_str(old).unwrap(), &serde_json::from_str(new).unwrap());
    }
}

#[test]
fn the_hello_comes_first_and_describes_the_host() {
    let world = World::new();
    let hello = &Host::start(&world).next(|_| true)["params"];
    assert_eq!(
        (&hello["version"], &hello["os"]),
        (&json!(env!("CARGO_PKG_VERSION")), &json!(std::env::consts::OS))
    );
    assert_eq!(hello["cwd"], json!(world.project));
    assert!(hello["tools"].as_array().unwrap().contains(&json!("bash")));
}

#[test]
fn calls_overlap_and_a_cancel_ends_only_its_own() {
    let world = World::new();
    let mut host = Host::start(&world);
    host.run(1, LINGER);
    host.run(2, "until [ -e go ]; do sleep 0.05; done; cat; echo second");
    let first = wait_for_pid(world.path("pid"));
    host.run(2, "touch twice");
    assert_has(&host.response().to_string(), "still running");
    host.send(r#"{"method":"cancel","params":{"id":1}}"#);
    assert_eq!(host.response()["id"], 1);
    wait_for_death(first);
    host.run(3, "touch go");
    assert_has(&host.next(|message| message["id"] == 2).to_string(), "second");
    assert!(!world.exists("twice"));
}

#[test]
fn bad_and_oversized_lines_get_an_error_and_the_host_goes_on() {
    let world = World::new();
    let mut host = Host::start(&world);
    let mut unconfined = task(3, "run", "bash", json!({"command": "touch ran"}));
    unconfined["params"]["caller"].as_object_mut().unwrap().remove("confinement");
    let cases: [(Vec<u8>, &str); 6] = [
        (b"\xff{not json".into(), "not a JSON-RPC message"),
        ("[".repeat(100_000).into(), "not a JSON-RPC message"),
        (vec![b'x'; 40 << 20], "over 32 MiB"),
        (br#"{"id":1,"method":"frob"}"#.into(), "no method `frob`"),
        (task(2, "run", "frob", json!({})).to_string().into(), "without `frob`"),
        (unconfined.to_string().into(), "confinement"),
    ];
    for (line, cause) in cases {
        host.send(line);
        assert_has(host.response()["error"]["message"].as_str().unwrap(), cause);
    }
    host.run(4, "ls; echo alive");
    assert_eq!(host.response()["result"]["text"].as_str().unwrap().trim(), "alive");
}

#[test]
fn at_the_end_of_input_the_host_kills_its_children_and_exits() {
    let world = World::new();
    let mut host = Host::start(&world);
    host.run(1, &format!("trap '' TERM HUP; {LINGER}"));
    let shell = json!({"action": "start", "command": "echo $$ > shell; exec sleep 600"});
    host.send(task(2, "run", "bash", shell).to_string());
    let children = ["pid", "shell"].map(|file| wait_for_pid(world.path(file)));
    host.child.stdin = None;
    host.exits();
    children.into_iter().for_each(wait_for_death);
}

#[test]
fn a_host_whose_agent_has_long_been_silent_ends_itself() {
    let world = World::new();
    let mut host = Host::start(&world);
    host.send(r#"{"id":1,"method":"configure","params":{"heartbeat_ms":10}}"#);
    host.next(|message| message["method"] == "heartbeat");
    host.exits();
}

/// Requests that can start no program, so that no mutation of them can either.
fn harmless_requests() -> Vec<Value> {
    let perform = |name, input| task(1, "perform", name, input);
    vec![
        json!({"id": 1, "method": "configure", "params": {"cwd": null, "heartbeat_ms": 0, "lsp": {}}}),
        task(1, "run", EDITOR, json!({"command": "view", "path": "sample", "view_range": [1, 2]})),
        task(
            1,
            "preview",
            EDITOR,
            json!({"command": "insert", "path": "sample", "insert_line": 1, "insert_text": "x"}),
        ),
        task(1, "preview", "bash", json!({"action": "write", "session_id": "s", "stdin": "x"})),
        task(1, "run", "grep", json!({"pattern": "a", "path": "sample"})),
        task(1, "run", "manual", json!({"article": "hosts"})),
        task(1, "carry_over", "job", Value::Null),
        task(1, "release", "bash", Value::Null),
        task(1, "read_chunk", "", json!({"handle": 1})),
        task(1, "write_chunk", "", json!({"handle": 2, "offset": 0})),
        perform("copy/open_source", json!({"path": "sample"})),
        perform("copy/open_target", json!({"path": "out/", "name": "x", "mode": 420})),
        perform("copy/commit", json!({"handle": 2, "hash": ""})),
        perform("copy/close_source", json!({"handle": 1})),
        perform("journal/undo", json!({"turn": 1})),
        perform("journal/diff", json!({})),
        perform("read_file", json!({"path": "sample"})),
    ]
}

/// Replaces or removes one value somewhere in `value`. No replacement leads out of the world's folders.
fn mutate(value: &mut Value, rng: &mut fastrand::Rng) {
    let odd =
        [json!(null), json!(-1), json!(0), json!(3), json!(u64::MAX), json!(1e99), json!([[]]), json!({})];
    let texts =
        ["", ".", "é\0🦀", "sample", "read-only", "x\n{\"id\":1}", &"n".repeat(5000)].map(Value::from);
    match value {
        Value::Object(fields) if !fields.is_empty() && rng.u8(..8) > 0 => {
            let name = rng.choice(fields.keys().cloned().collect::<Vec<_>>()).unwrap();
            if rng.u8(..8) == 0 { drop(fields.remove(&name)) } else { mutate(&mut fields[&name], rng) }
        }
        Value::Array(items) if !items.is_empty() && rng.bool() => mutate(items.last_mut().unwrap(), rng),
        _ => *value = rng.choice([&odd[..], &texts].concat()).unwrap(),
    }
}

#[test]
fn every_mangled_request_gets_one_answer_and_none_finds_a_bug() {
    let cases = std::env::var("MYCO_FUZZ_CASES").map_or(1500, |cases| cases.parse().unwrap());
    let requests = harmless_requests();
    // A fresh host now and then, so that handles and `configure` are valid again.
    for seed in 0..u64::div_ceil(cases, 100) {
        let world = World::new();
        world.write("sample", "a\nb\nc\n");
        let (mut host, mut rng) = (Host::start(&world), fastrand::Rng::with_seed(seed));
        for id in 0..100 {
            let mut request = rng.choice(&requests).unwrap().clone();
            (0..rng.u8(..3)).for_each(|_| mutate(&mut request["params"], &mut rng));
            request["id"] = id.into();
            let mut line = request.to_string().into_bytes();
            let is_cut = rng.u8(..10) == 0;
            if is_cut {
                line.truncate(rng.usize(1..line.len()));
            }
            host.send(line);
            let response = host.response();
            assert_eq!(
                response["id"],
                if is_cut { Value::Null } else { id.into() },
                "seed {seed}: {request}"
            );
            assert!(!response.to_string().contains("myco hit a bug"), "seed {seed}: {request}");
        }
        host.child.stdin = None;
        host.exits();
    }
}
