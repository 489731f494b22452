//! Remotes behind a real ssh and a real sshd. No port is opened: sshd runs as the ProxyCommand.

use std::fs;
use std::path::{Path, PathBuf};

use super::{SYSTEM_PATH, Signal, World, host_binary, program, send_signal, wait_for_pid};

/// A machine of its own home directory, where `$MACHINE` is its alias and myco is in `~/.local/bin`.
pub struct Remote<'a> {
    pub alias: String,
    pub home: PathBuf,
    world: &'a World,
}

impl World {
    /// Adds `alias` to `~/.ssh/config`.
    pub fn remote(&self, alias: &str) -> Remote<'_> {
        let keys = self.root.join("ssh");
        if !keys.exists() {
            self.set_up_ssh(&keys);
        }
        let remote = Remote { alias: alias.into(), home: self.root.join("remotes").join(alias), world: self };
        fs::create_dir_all(remote.path(".local/bin")).unwrap();
        std::os::unix::fs::symlink(host_binary(), remote.myco()).unwrap();
        remote.on_login("");

        let (keys, home, login) = (keys.display(), remote.home.display(), remote.file("login"));
        let server = format!(
            "HostKey {keys}/host\nAuthorizedKeysFile {keys}/user.pub\nStrictModes no\nUsePAM no\n\
             PermitUserRC no\nKexAlgorithms curve25519-sha256\nForceCommand {}\n\
             SetEnv HOME={home} MACHINE={alias} PATH={SYSTEM_PATH} DOCKER_HOST={} KUBERNETES_MASTER={}\n",
            login.display(),
            self.model.url.replace("http:", "tcp:"),
            self.model.url
        );
        let server = self.write(remote.file("sshd"), server);
        let proxy = format!(
            "echo $PPID > {}\nexec {} -i -f {}",
            remote.file("pid").display(),
            program("sshd").display(),
            server.display()
        );
        let proxy = self.executable(remote.file("proxy"), &proxy);
        remote.ssh_options(&format!(
            "ProxyCommand {}\n  IdentityFile {keys}/user\n  IdentitiesOnly yes\n  StrictHostKeyChecking no\n  \
             UserKnownHostsFile /dev/null\n  LogLevel ERROR",
            proxy.display()
        ));
        remote
    }

    /// A remote on which myco is not installed.
    pub fn bare_remote(&self, alias: &str) -> Remote<'_> {
        let remote = self.remote(alias);
        fs::remove_file(remote.myco()).unwrap();
        remote
    }

    /// Cheap hosts `h0`, `h1`… behind a stand-in for ssh, for tests that need many. `on_login` is shell code
    /// that runs first, with the alias in `$MACHINE`. Returns their homes.
    pub fn stand_in_hosts(&self, count: usize, on_login: &str) -> Vec<PathBuf> {
        let remotes = self.root.join("remotes");
        let mut aliases = String::new();
        let mut homes = Vec::new();
        for number in 0..count {
            let home = remotes.join(format!("h{number}"));
            fs::create_dir_all(home.join(".local/bin")).unwrap();
            std::os::unix::fs::symlink(host_binary(), home.join(".local/bin/myco")).unwrap();
            aliases += &format!("Host h{number}\n");
            homes.push(home);
        }
        self.write("~/.ssh/config", aliases);
        let stand_in = format!(
            r#"for word; do alias=$word; done
            case " $* " in *" -G "*) echo "hostname $alias"; exit ;; esac
            while [ "$1" != -- ]; do shift; done
            export MACHINE=$2 HOME={}/$2
            shift 2 && cd
            {on_login}
            exec sh -c "$*""#,
            remotes.display()
        );
        self.executable("ssh", &stand_in);
        homes
    }

    /// Puts a small host where `myco hosts build` leaves one.
    pub fn keep_small_host(&self) -> PathBuf {
        let path = self.path(format!("~/.myco/hosts/linux-{}/myco", std::env::consts::ARCH));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(host_binary(), &path).unwrap();
        path
    }

    /// The arguments of every `ssh` so far, a line each.
    pub fn ssh_calls(&self) -> Vec<String> {
        fs::read_to_string(self.root.join("ssh/calls")).unwrap_or_default().lines().map(Into::into).collect()
    }

    fn set_up_ssh(&self, dir: &Path) {
        // Only a root sshd wants this folder, and only root can make it.
        let _ = fs::create_dir_all("/run/sshd");
        let calls = self.write(dir.join("calls"), "");
        for key in ["host", "user"] {
            let mut keygen = self.command(program("ssh-keygen"));
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(dir.join(key));
            assert!(keygen.status().unwrap().success());
        }
        // ssh finds its config through the password database, not $HOME.
        let wrapper = format!(
            "printf '%s\\n' \"$*\" >> {}\nexec {} -F {} \"$@\"",
            calls.display(),
            program("ssh").display(),
            self.path("~/.ssh/config").display()
        );
        self.executable("ssh", &wrapper);
    }
}

impl Remote<'_> {
    /// A path below its home, for [`World::write`] and the like.
    pub fn path(&self, path: &str) -> PathBuf {
        self.home.join(path)
    }

    /// A link to the host binary, to remove or to replace with [`World::executable`].
    pub fn myco(&self) -> PathBuf {
        self.path(".local/bin/myco")
    }

    /// Shell code to run before each command, as a login file would.
    pub fn on_login(&self, code: &str) {
        let login = format!("cd\n{code}\nexec /bin/sh -c \"$SSH_ORIGINAL_COMMAND\"");
        self.world.executable(self.file("login"), &login);
    }

    /// Adds lines such as `RequestTTY force` to its entry in the ssh config.
    pub fn ssh_options(&self, options: &str) {
        let config = fs::read_to_string(self.world.path("~/.ssh/config")).unwrap_or_default();
        self.world.write("~/.ssh/config", format!("{config}Host {}\n  {options}\n", self.alias));
    }

    /// The ssh client of the newest connection.
    pub fn ssh_pid(&self) -> u32 {
        wait_for_pid(self.file("pid"))
    }

    pub fn drop_link(&self) {
        send_signal(self.ssh_pid(), Signal::KILL);
    }

    /// Nothing is closed, and nothing more gets through.
    pub fn silence_link(&self) {
        send_signal(self.ssh_pid(), Signal::STOP);
    }

    fn file(&self, kind: &str) -> PathBuf {
        self.world.root.join(format!("ssh/{}.{kind}", self.alias))
    }
}
