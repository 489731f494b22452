//! Real podman and a real Slurm, in namespaces of their own that a remote's login enters.

use std::process::{Child, Stdio};

use super::*;

/// Everything in its namespaces ends when it is dropped.
struct Machine<'a> {
    remote: Remote<'a>,
    holder: Child,
}

impl<'a> Machine<'a> {
    /// Runs `set_up` as the root of a new machine, which has the variables of `environment`.
    fn start(world: &'a World, alias: &str, environment: &str, set_up: &str) -> Self {
        assert!(
            rustix::process::geteuid().is_root(),
            "this test needs root; leave it out with --skip engines"
        );
        let remote = world.remote(alias);
        let (ready, log) = (world.root.join("ready"), world.root.join("engine.log"));
        let script = format!(
            "export PATH=$PATH:/usr/sbin:/sbin {environment}; hostname localhost; ip link set lo up
            mount -t tmpfs none /run; mount -t tmpfs none /var/lib
            {set_up}
            touch {ready:?}; exec sleep 600"
        );
        let mut unshare = world.command(program("unshare"));
        unshare.args([
            "--mount",
            "--net",
            "--uts",
            "--ipc",
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
        ]);
        unshare.arg(program("catatonit")).args(["--", "sh", "-ec", &script]);
        let output = std::fs::File::create(&log).unwrap();
        let holder =
            unshare.stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
        let mut machine = Self { remote, holder };
        wait_until("the engine to start", || {
            assert!(machine.holder.try_wait().unwrap().is_none(), "the set-up failed: {}", world.read(&log));
            world.exists(&ready)
        });
        let pid = machine.holder.id();
        machine.remote.on_login(&format!(
            "export {environment}
            exec nsenter -t {pid} -m -n -u -i --pid=/proc/{pid}/ns/pid_for_children sh -c \"cd; $SSH_ORIGINAL_COMMAND\""
        ));
        machine
    }

    fn with_podman(world: &'a World) -> Self {
        program("podman");
        let root = world.root.join("image");
        world.make_busybox_root(&root, &[]);
        let engine = "[containers]\ndefault_ulimits = []\n[engine]\nruntime = 'runc'\ncgroup_manager = 'cgroupfs'\n\
                      events_logger = 'none'\nlock_type = 'file'\n";
        let storage = "[storage]\ndriver = 'vfs'\ngraphroot = '/var/lib/graph'\nrunroot = '/run/storage'\n";
        let environment = format!(
            "CONTAINERS_CONF={} CONTAINERS_STORAGE_CONF={}",
            world.write(world.root.join("containers.conf"), engine).display(),
            world.write(world.root.join("storage.conf"), storage).display()
        );
        let set_up = format!(
            "podman run -d --name web --network none --rootfs {root:?} sleep 600
            podman create --name stopped --network none --rootfs {root:?} true"
        );
        Self::start(world, "dev", &environment, &set_up)
    }

    fn with_slurm(world: &'a World) -> Self {
        program("slurmctld");
        let settings =
            "ClusterName=myco SlurmctldHost=localhost(127.0.0.1) SlurmUser=root StateSaveLocation=/run \
            SlurmdSpoolDir=/var/lib ProctrackType=proctrack/linuxproc TaskPlugin=task/none MpiDefault=none \
            MailProg=/bin/true SelectType=select/cons_tres SelectTypeParameters=CR_CPU KillWait=1 \
            SlurmdParameters=config_overrides SchedulerParameters=sched_interval=1,batch_sched_delay=0"
                .replace(' ', "\n");
        let nodes = "NodeName=localhost NodeAddr=127.0.0.1 CPUs=4\nPartitionName=all Nodes=ALL Default=YES";
        let file = world.write(world.root.join("slurm.conf"), format!("{settings}\n{nodes}\n"));
        // Slurm finds no IPv4 address on a machine that has 127.0.0.1 alone.
        let set_up = "ip address add 127.0.0.2/8 dev lo; chmod 755 /run; mkdir /run/munge /var/lib/munge
            (umask 077; head -c 64 /dev/urandom > /run/key)
            munged --force --key-file=/run/key --log-file=/run/munge.log
            slurmctld -L /run/slurmctld.log; slurmd -L /run/slurmd.log
            until sinfo -h -o %T | grep -qx idle; do sleep 0.2; done";
        Self::start(world, "login", &format!("SLURM_CONF={}", file.display()), set_up)
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        let _ = self.holder.kill();
        let _ = self.holder.wait();
    }
}

#[test]
fn a_podman_container_on_a_remote_is_a_host() {
    let world = World::new();
    let _machine = Machine::with_podman(&world);
    // CI sends the static small host. A build that needs libraries gives way to plain sh.
    world.keep_small_host();
    let run = world.run([
        bash("test ! -e /usr/bin && echo inside").on("dev/podman/web"),
        create("/etc/app.conf", "port = 80\n").on("dev/podman/web"),
        bash("podman exec web cat /etc/app.conf").on("dev"),
        bash("true").on("dev/podman/"),
        bash("true").on("dev/podman/absent"),
        bash("true").on("dev/podman/stopped"),
    ]);
    assert_ok(&run.results[0], "inside");
    assert_ok(&run.results[2], "port = 80");
    assert_failed(&run.results[3], "\ndev/podman/web (");
    assert_failed(&run.results[4], "there is no container `absent`");
    assert_failed(&run.results[5], "`stopped` is not running");
    world.prompt("/undo").args(["-c"]).run();
    assert!(!world.exists(world.root.join("image/etc/app.conf")));
}

#[test]
fn an_allocation_is_a_host() {
    let world = World::new();
    let machine = Machine::with_slurm(&world);
    let submit = "sbatch --wrap 'touch began; sleep 600' && sbatch --hold --wrap true && until [ -e began ]; do sleep 0.1; done";
    let run = world.run([
        bash(submit).on("login"),
        bash("echo in-$SLURM_JOB_ID").on("login/slurm/1"),
        bash("true").on("login/slurm/2"),
        bash("true").on("login/slurm/99"),
        bash("true").on("login/slurm/"),
    ]);
    assert_ok(&run.results[1], "in-1");
    assert_failed(&run.results[2], "the allocation 2 is still pending");
    assert_failed(&run.results[3], "there is no running allocation 99");
    assert_failed(&run.results[4], "\nlogin/slurm/1 (wrap, RUNNING");

    std::fs::remove_file(machine.remote.myco()).unwrap();
    world.config(NO_UPLOAD);
    let run = world.run([bash("echo in-$SLURM_JOB_ID").on("login/slurm/1")]);
    assert_ok(&run.results[0], "in-1");
    assert_has(&run.results[0].text, "plain sh");
}

#[test]
fn a_job_goes_through_the_queue_and_a_later_session_finds_it() {
    let world = World::new();
    let machine = Machine::with_slurm(&world);
    let submit = |id: &str, command: &str, options: &[&str]| {
        start_job(id, command).with("sbatch", json!(options)).on("login")
    };
    let job = |action: &str, id: &str| call("job", json!({"action": action, "job_id": id})).on("login");
    let run = world.run([
        submit(
            "sim",
            "until [ -e go ]; do sleep 0.1; done; echo cpus=$SLURM_CPUS_PER_TASK; exit 7",
            &["-c", "2"],
        ),
        submit("held", "true", &["--hold", "--time 1:00"]),
        submit(
            "array",
            "echo task-$SLURM_ARRAY_TASK_ID; exit $((SLURM_ARRAY_TASK_ID == 2 ? 9 : 0))",
            &["--array=1-3%1"],
        ),
        submit("refused", "true", &["--partition=none"]),
        submit("logged", "true", &["--output=elsewhere"]),
        submit("directives", "#SBATCH -c 2\ntrue", &["-n1"]),
    ]);
    assert_ok(&run.results[0], "Slurm job 1");
    assert_ok(&run.results[1], "pending, reason: JobHeld");
    assert_failed(&run.results[3], "nvalid partition");
    assert_failed(&run.results[4], "leave --output out");
    assert_failed(&run.results[5], "#SBATCH");

    // The later session finds no myco there, and looks at the same jobs over plain sh.
    world.write(machine.remote.path("go"), "");
    std::fs::remove_file(machine.remote.myco()).unwrap();
    world.config(NO_UPLOAD);
    let run = world.run([job("wait", "sim"), job("wait", "array"), job("kill", "held"), job("list", "")]);
    assert_ok(&run.results[0], "exit code 7");
    assert_ok(&run.results[0], "cpus=2");
    assert_ok(&run.results[1], "exit code 9");
    assert_ok(&run.results[1], "task-3");
    assert_ok(&run.results[2], "killed");
    assert_eq!(run.results[3].text.lines().count(), 3, "{}", run.results[3].text);
}

#[test]
fn the_end_of_a_queued_job_wakes_the_agent_and_a_confined_agent_submits_none() {
    let world = World::new();
    let machine = Machine::with_slurm(&world);
    let submit =
        || start_job("sim", "touch began; exec sleep 600").with("sbatch", json!(["-n1"])).on("login");
    world.config("[hosts.login]\naccess = 'read-only'\n");
    assert!(world.run([submit()]).results[0].is_error);
    assert_eq!(
        world.run([bash("cat ~/.myco/scripted-jobs/*/run 2>/dev/null | wc -l").on("login")]).results[0].text,
        "0"
    );

    world.config(ALL_FULL);
    let mut terminal = world.repl().script([submit(), say("Submitted"), say("It has ended")]).terminal();
    terminal.enter("go").expect("Submitted");
    wait_until("the job to begin", || world.exists(machine.remote.path("began")));
    world.sh("ssh login scancel 1");
    terminal.expect("It has ended");
    assert_has(&world.model.main_requests().last().unwrap().raw, "ended by Slurm as CANCELLED");
}
