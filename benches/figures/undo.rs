//! What it costs to record the changes of commands for undo.

use std::time::Instant;

use crate::report::*;
use crate::support::*;

const FILES: usize = 20_000;

pub fn recording() {
    let plain = World::new();
    let repository = World::new();
    for number in 0..FILES {
        repository.write(format!("dir{}/file{number}", number % 200), format!("{number}\n"));
    }
    // Files as young as the index make git read them all again, which it does not in a real tree.
    repository.sh("find . -type f -exec touch -d '1 hour ago' {} +");
    repository.git_commit();

    let mut talks = [&plain, &repository].map(|world| world.prompt("go").talk());
    let [outside, inside] = medians(300, |round| talks.each_mut().map(|talk| talk.echo(round, None)));
    for talk in talks {
        talk.finish();
    }
    ratio("a bash round in a repository over one outside", inside, outside).at_most(1.1);

    let turn = |world: &World, number: usize| {
        let mut talk = world.prompt("go").talk();
        let start = Instant::now();
        talk.round(bash(&format!("echo {number} > changed; echo wrote-$((6*7))")), "wrote-42");
        talk.finish();
        start.elapsed()
    };
    let [status, outside, inside] = medians(21, |number| {
        let status = time_of(repository.command("git").arg("status"));
        [status, turn(&plain, number), turn(&repository, number)]
    });
    time("git status in a tree of 20,000 files", status).show();
    ratio("what a turn pays there, over git status", inside.saturating_sub(outside), status).at_most(3.0);
}
