//! An ordinary user with the real sudo. The account exists only in a mount namespace of each login's own.

use std::path::PathBuf;

use crate::support::{Remote, World, host_binary, myco_binary, program};

pub const SUDO_PASSWORD: &str = "quince-walrus-71";
/// From `openssl passwd -6`.
const HASHED_PASSWORD: &str =
    "$6$mycotests$KaoxpnfIWDhHXdsbx2qln6qLTMBIqlR004q3VCYDphgz4ua5SuIPAouw9iNkYM5XOqpoNNL3iGQ2UUbdYySAS.";
pub const SUDOER_UID: u32 = 4242;

/// What sudoers says of the user.
#[derive(Clone, Copy)]
pub enum Sudo {
    WithoutPassword,
    WithPassword,
}

impl World {
    /// A remote whose login is that user. Root's home there is `root-of-ALIAS` in the world's root.
    pub fn sudo_remote(&self, alias: &str, sudo: Sudo) -> Remote<'_> {
        let remote = self.bare_remote(alias);
        let as_user = self.account(alias, remote.home.clone(), host_binary(), sudo);
        remote.on_login(&format!("exec {as_user:?} /bin/sh -c \"$SSH_ORIGINAL_COMMAND\""));
        remote
    }

    /// The command that starts myco on this machine as that user.
    pub fn myco_as_sudoer(&self, sudo: Sudo) -> std::process::Command {
        let as_user = self.account("local", self.home.clone(), myco_binary(), sudo);
        self.sh(&format!("chown -R {SUDOER_UID} {:?} \"$TMPDIR\"", self.project));
        let mut command = self.command(as_user);
        command.arg(self.path("~/.local/bin/myco"));
        command
    }

    /// Returns a program that runs its arguments as the user, who has `myco` in `~/.local/bin`.
    fn account(&self, name: &str, home: PathBuf, myco: PathBuf, sudo: Sudo) -> PathBuf {
        assert!(rustix::process::geteuid().is_root(), "this test needs root; leave it out with --skip sudo");
        program("sudo");
        let etc = self.root.join(format!("etc-of-{name}"));
        let roots_home = self.root.join(format!("root-of-{name}"));
        let tag = if matches!(sudo, Sudo::WithPassword) { "" } else { "NOPASSWD:" };
        let (root, user) = (roots_home.display(), home.display());
        let passwd = format!("root:x:0:0::{root}:/bin/sh\nop:x:{SUDOER_UID}:{SUDOER_UID}::{user}:/bin/sh\n");
        self.write(etc.join("passwd"), passwd);
        self.write(etc.join("shadow"), format!("root:*:20000::::::\nop:{HASHED_PASSWORD}:20000::::::\n"));
        let defaults =
            "Defaults !fqdn, !lecture, !syslog, !mailerpath, timestamp_type=global, env_keep += MACHINE";
        self.write(etc.join("sudoers"), format!("{defaults}\nop ALL=(ALL) {tag} ALL\n"));
        // The binary is mounted here, since the user may not be able to reach the folder that it was built in.
        let installed = self.write(home.join(".local/bin/myco"), "");
        self.sh(&format!(
            "chmod 755 {:?}; chmod 440 {etc:?}/sudoers; mkdir -m 700 {roots_home:?} {etc:?}/run
            chown -R {SUDOER_UID} {home:?}",
            self.root
        ));
        let enter = format!(
            "for file in passwd shadow sudoers; do mount --bind {etc:?}/$file /etc/$file; done
            mount --bind {etc:?}/run /run; [ ! -e {installed:?} ] || mount --bind {myco:?} {installed:?}
            export USER=op LOGNAME=op SHELL=/bin/sh
            exec setpriv --reuid {SUDOER_UID} --regid {SUDOER_UID} --clear-groups \"$@\""
        );
        self.executable(etc.join("as-user"), &format!("exec unshare --mount sh -ec '{enter}' sh \"$@\""))
    }
}
