//! Whose a job is, where several hosts share one home directory, as the nodes of a cluster do.
//!
//! A job belongs to the host by whose name it was started. Its folder is called after its id, unless
//! another host's job has that folder. Then it is `ID@TAG`, with a tag that stands for the host.

use std::path::Path;

use crate::base::files;

const TAG_LENGTH: usize = 8;

/// The name by which the agent knows this host. `None` for the agent's own machine.
#[derive(Clone, Copy, PartialEq)]
pub struct Owner<'a>(Option<&'a str>);

impl<'a> Owner<'a> {
    /// On a remote, a session goes by its id, a dot, and the host's name.
    pub fn of_session(session: &'a str) -> Self {
        Self(session.split_once('.').map(|(_, host)| host))
    }

    /// The name of a job's folder where its id alone is taken.
    pub fn tagged(self, id: &str) -> String {
        format!("{id}@{}", &files::digest(self.0.unwrap_or_default().as_bytes())[..TAG_LENGTH])
    }

    /// False if the name of `folder` alone shows that it is another's.
    pub fn may_have(self, folder: &Path) -> bool {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        id_in(&name) == name || self.tagged(id_in(&name)) == name
    }
}

/// The id of the job in the folder of this name.
pub fn id_in(folder: &str) -> &str {
    folder.split_once('@').map_or(folder, |(id, _)| id)
}
