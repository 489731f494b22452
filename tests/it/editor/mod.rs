//! `myco --mode acp`, as an editor drives it.

mod client;
mod files;
mod sessions;
mod turns;

use self::client::Editor;
use crate::support::*;

/// An editor that offers nothing optional, with one session open in the project.
fn plain_editor(world: &World, launch: Launch) -> (Editor, String) {
    let mut editor = Editor::start(launch, json!({}));
    let session = editor.open(&world.project);
    (editor, session)
}
