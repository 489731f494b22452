//! A thousand hosts. They stand behind a script in ssh's place, so the figures are myco's own costs.

use std::time::{Duration, Instant};

use crate::report::*;
use crate::support::*;

/// Each host's reaper reads all processes at its end. On one shared table a thousand of them take minutes.
const OWN_PROCESS_TABLE: &str = r#"exec unshare --map-root-user -pf --kill-child --mount-proc sh -c "$*""#;
const DEAD_HOSTS: usize = 300;
const ATTACH_TIMEOUT: Duration = Duration::from_secs(10);

struct Costs {
    attach: Duration,
    attach_cpu: Duration,
    round: Duration,
    peak_kib: u64,
    /// From `kill -9` of myco to the death of its command.
    reaping: Duration,
}

pub fn thousand() {
    let hosts = std::env::var("MYCO_BENCH_HOSTS").map_or(1000, |count| count.parse().expect("a number"));
    let [few, many] = [hosts / 10, hosts].map(costs_of);
    for (count, costs) in [(hosts / 10, &few), (hosts, &many)] {
        time(&format!("attaching {count} hosts, with the first command"), costs.attach).show();
        time("  myco's own CPU time for that", costs.attach_cpu).show();
        time("  a command on all of them, once attached", costs.round).show();
    }
    ratio("ten times the hosts: CPU time to attach", many.attach_cpu, few.attach_cpu).at_most(15.0);
    ratio("ten times the hosts: a command", many.round, few.round).at_most(15.0);
    memory(&format!("peak memory with {hosts} hosts"), many.peak_kib).at_most(200.0);
    time("a command's life after kill -9 of myco, beside those links", many.reaping).at_most(1000.0);
    ratio(&format!("{DEAD_HOSTS} dead hosts, over one time-out"), dead_hosts(), ATTACH_TIMEOUT).at_most(1.6);
}

fn costs_of(count: usize) -> Costs {
    let world = World::new();
    world.stand_in_hosts(count, OWN_PROCESS_TABLE);
    let mut talk = world.prompt("go").patience(Duration::from_secs(600)).talk();
    let all_well = format!("{count} succeeded");
    let cpu_before = cpu_time(talk.myco.pid());
    let attach = talk.round(bash("true").on("h*"), &all_well);
    let attach_cpu = cpu_time(talk.myco.pid()) - cpu_before;
    let round = median((0..5).map(|number| talk.round(bash(&format!("true {number}")).on("h*"), &all_well)));
    let peak_kib = talk.status("VmHWM");

    // Each of these is a line that the reaper must have read before it can act.
    for number in 0..200 {
        talk.echo(number, None);
    }
    talk.round(bash("sleep 600 & echo $! > pid"), "");
    let command = format!("/proc/{}/cwd", wait_for_pid(world.path("pid")));
    let killed = Instant::now();
    talk.myco.signal(Signal::KILL);
    wait_until("the command's death", || std::fs::read_link(&command).is_err());
    Costs { attach, attach_cpu, round, peak_kib, reaping: killed.elapsed() }
}

fn dead_hosts() -> Duration {
    let world = World::new();
    world.stand_in_hosts(DEAD_HOSTS + 1, "[ $MACHINE = h0 ] || exec sleep 600");
    world.config(&format!("attach_timeout_secs = {}\n", ATTACH_TIMEOUT.as_secs()));
    let mut talk = world.prompt("go").patience(Duration::from_secs(600)).talk();
    let time = talk.round(bash("true").on("h*"), &format!("1 succeeded, {DEAD_HOSTS} failed"));
    talk.finish();
    time
}

/// Of all its threads, in the kernel and outside it.
fn cpu_time(pid: u32) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
    TICK * fields.skip(11).take(2).map(|ticks| ticks.parse::<u32>().unwrap()).sum::<u32>()
}
