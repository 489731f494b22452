//! Background tasks side by side, against a model that takes a second for each reply.

use std::time::Duration;

use crate::report::*;
use crate::support::*;

pub fn scouts() {
    let [(one, one_peak), (six, six_peak)] = medians(3, |_| [1, 6].map(fan_out));
    time("one scout, two replies", one).show();
    time("six scouts", six).show();
    ratio("six over one", six, one).at_most(1.1);
    memory("memory for each further scout", six_peak.saturating_sub(one_peak) / 5).at_most(2.0);
}

/// The time from the launch until the main agent is woken, and the peak memory by then.
fn fan_out(scouts: usize) -> (Duration, u64) {
    let world = World::new();
    world.write("notes.txt", "hello\n");
    let replies = [call("glob", json!({"pattern": "*.txt"})), say("One file: notes.txt")];
    let slowly = |reply: Reply| {
        step(move |_| {
            std::thread::sleep(Duration::from_secs(1));
            reply.clone()
        })
    };
    world.model.route("SCOUT", replies.map(slowly));
    let launch = |number| {
        let prompt = format!("SCOUT {number}: list the text files");
        call("background_task", json!({"agent": "scout", "description": "List files", "prompt": prompt}))
    };
    let measured = Gate::default();
    let script = [together((0..scouts).map(launch)), say("Waiting."), say("All done.").held(&measured)];
    let myco = world.prompt("go").script(script).spawn();
    let woken = world.model.wait_for_request(2);
    let peak = process_status(myco.pid(), "VmHWM");
    measured.open();
    let run = myco.exits(0);
    assert_eq!(world.model.requests_of("SCOUT").len(), 2 * scouts);
    (woken.at - run.requests[0].at, peak)
}
