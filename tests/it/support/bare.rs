//! Machines that have less than a developer's: busybox and nothing else.

use std::fs;
use std::path::Path;

use super::{Remote, World, program};

/// The home of a [`World::busybox_remote`], as that machine sees it. There is no such folder here,
/// so a tool that went to this machine's disk by mistake would find nothing.
const FAR_HOME: &str = "/home/far";

impl World {
    /// A remote with a root file system of its own, which holds busybox less the applets `without`.
    pub fn busybox_remote(&self, alias: &str, without: &[&str]) -> Remote<'_> {
        let remote = self.bare_remote(alias);
        let root = self.root.join(format!("root-{alias}"));
        self.make_busybox_root(&root, without);
        remote.on_login(&format!(
            "exec {} --bind {} / --bind \"$HOME\" {FAR_HOME} --proc /proc --dev /dev --chdir {FAR_HOME} \
             --setenv HOME {FAR_HOME} --setenv PATH /bin sh -c \"$SSH_ORIGINAL_COMMAND\"",
            program("bwrap").display(),
            root.display()
        ));
        remote
    }

    pub fn make_busybox_root(&self, root: &Path, without: &[&str]) {
        for folder in ["bin", "dev", "etc", "proc", "sys", "tmp", "home/far"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        let busybox = program("busybox");
        // Copied by a child: were it open here while another test forks, running it would fail.
        let applets = self.sh(&format!("cp {busybox:?} {root:?}/bin/busybox; {busybox:?} --list"));
        for applet in applets.lines().filter(|applet| *applet != "busybox" && !without.contains(applet)) {
            std::os::unix::fs::symlink("busybox", root.join("bin").join(applet)).unwrap();
        }
        self.write(root.join("etc/passwd"), format!("root:x:0:0::{FAR_HOME}:/bin/sh\n"));
    }
}
