//! An editor that offers its unsaved text, and takes myco's writes for review.

use super::*;

fn editor_with_files(world: &World, script: impl IntoIterator<Item = Reply>) -> (Editor, String) {
    let capabilities = json!({"fs": {"readTextFile": true, "writeTextFile": true}});
    let mut editor = Editor::start(world.repl().script(script), capabilities);
    let session = editor.open(&world.project);
    (editor, session)
}

#[test]
fn an_edit_builds_on_unsaved_text_goes_through_the_editor_and_can_be_undone() {
    let world = World::new();
    world.write("f", "saved\n");
    let (mut editor, session) = editor_with_files(&world, [view("f"), replace("f", "unsaved", "edited")]);
    let turn = editor.begin(&session, "go");
    for _ in ["view", "edit"] {
        editor.serve("fs/read_text_file", |_| json!({"content": "saved\nunsaved\n"}));
    }
    editor.serve("fs/write_text_file", |params| {
        assert_eq!(world.read("f"), "saved\n", "the editor must see the change before the disk does");
        world.write(params["path"].as_str().unwrap(), params["content"].as_str().unwrap());
        json!({})
    });
    editor.ends(turn, "end_turn");
    assert_has(&world.model.main_requests()[1].results[0].text, "unsaved");
    assert_eq!(world.read("f"), "saved\nedited\n");
    editor.prompt(&session, "/undo");
    assert_eq!(world.read("f"), "saved\n");
}

#[test]
fn a_write_that_the_editor_does_not_save_still_reaches_the_disk_with_its_line_ends() {
    let world = World::new();
    world.write("f", "one\r\ntwo\r\n");
    let patch = "*** Begin Patch\n*** Update File: f\n@@\n-three\n+3\n*** End Patch";
    let (mut editor, session) = editor_with_files(&world, [call("apply_patch", json!({"input": patch}))]);
    let turn = editor.begin(&session, "go");
    editor.serve("fs/read_text_file", |_| json!({"content": "one\ntwo\nthree\n"}));
    editor.serve("fs/write_text_file", |_| Value::Null);
    editor.ends(turn, "end_turn");
    assert_eq!(world.read("f"), "one\r\ntwo\r\n3\r\n");
}
