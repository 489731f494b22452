//! Long conversations: how much a provider can cache, and how long a resume takes.

use crate::report::*;
use crate::support::*;

/// Counts raw bytes, so a cache marker that has moved on ends the shared prefix.
pub fn cache() {
    for protocol in Protocol::ALL {
        let world = World::new();
        let script = (0..50).map(|round| bash(&format!("seq {round} {}", round + 200)));
        let requests = world.prompt("go").protocol(protocol).script(script).run().requests;
        assert_eq!(requests.len(), 51);
        let shared = |pair: &[Request]| {
            pair[0].raw.bytes().zip(pair[1].raw.bytes()).take_while(|(old, new)| old == new).count()
        };
        let repeated: usize = requests.windows(2).map(shared).sum();
        let all: usize = requests.iter().map(|request| request.raw.len()).sum();
        let label = format!("bytes that repeat the last request, 50 rounds, {protocol:?}");
        figure(&label, 100.0 * repeated as f64 / all as f64, "%").at_least(90.0);
    }
}

pub fn resume() {
    let worlds = [500, 5_000].map(|rounds| {
        let world = World::new();
        // Without compaction, all of the conversation is loaded and sent.
        world.config("[models.claude-sonnet-5]\ncontext_window = 100_000_000");
        let mut talk = world.prompt("go").talk();
        for round in 0..rounds {
            talk.echo(round, None);
        }
        assert_eq!(talk.compactions, 0);
        talk.finish();
        world
    });
    let resume = |world: &World| time_to_request(world.prompt("go on").args(["--continue"]));
    let [short, long] = medians(9, |_| worlds.each_ref().map(resume));
    time("resuming 500 rounds, to the first request", short).show();
    time("resuming 5,000 rounds", long).show();
    ratio("5,000 over 500", long, short).at_most(10.0);
}
