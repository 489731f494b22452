//! The files of a session that runs inside an editor, which may hold text that is not on disk yet.

use std::fmt;
use std::path::Path;

use super::Cancel;

/// Gives the editor's text of a file, or `None` if the editor cannot.
type Read = Box<dyn Fn(&Path, &Cancel) -> Option<String> + Send + Sync>;
/// Has the editor write a file, so that it can offer the change for review. Says whether it did.
type Write = Box<dyn Fn(&Path, &str, &Cancel) -> bool + Send + Sync>;

/// The two requests that reach the editor. Either fails for a file that the editor does not handle, such
/// as one outside its project, and the disk then serves as usual.
pub struct OpenFiles {
    pub read: Read,
    pub write: Write,
}

impl fmt::Debug for OpenFiles {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("OpenFiles")
    }
}
