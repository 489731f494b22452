//! Views and searches start while their reply still streams.

use std::os::fd::OwnedFd;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::support::*;

/// A file of the project that tells when it has been read.
struct WatchedFile(OwnedFd);

impl WatchedFile {
    fn write(world: &World, name: &str, text: &str) -> Self {
        world.write(name, text);
        let events = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).unwrap();
        inotify::add_watch(&events, world.path(name), WatchFlags::CLOSE_NOWRITE).unwrap();
        Self(events)
    }

    fn wait_until_read(&self) {
        wait_for("the file to be read", || rustix::io::read(&self.0, &mut [0u8; 256]).ok());
    }
}

#[test]
fn a_view_starts_before_its_reply_ends_and_a_command_does_not() {
    for protocol in Protocol::ALL {
        let (world, reply_ends) = (World::new(), Gate::default());
        let notes = WatchedFile::write(&world, "notes", "otter\n");
        let reply = together([view("notes"), bash("touch ran")]).paused(&reply_ends);
        let myco = world.prompt("go").args(["-m", protocol.model()]).script([reply]).spawn();
        notes.wait_until_read();
        assert!(!world.exists("ran"));
        reply_ends.open();
        assert_has(&myco.exits(0).results[0].text, "otter");
        assert!(world.exists("ran"));
    }
}

#[test]
fn a_view_in_a_reply_that_was_cut_does_not_count_as_seen() {
    let (world, reply_ends) = (World::new(), Gate::default());
    let notes = WatchedFile::write(&world, "notes", "otter\n");
    let script = [view("notes").out_of_tokens().paused(&reply_ends), create("notes", "lost\n")];
    let myco = world.prompt("go").args(["-m", Protocol::Anthropic.model()]).script(script).spawn();
    notes.wait_until_read();
    reply_ends.open();
    let run = myco.exits(0);
    assert_lacks(&run.last_request().raw, "otter");
    assert_has(&run.results[0].text, "you have not viewed it");
    assert_eq!(world.read("notes"), "otter\n");
}
