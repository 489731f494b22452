//! The menus of `/` and `@`.

use super::*;

#[test]
fn arrows_and_enter_run_a_command_from_the_menu() {
    at_both_widths(|world, columns| {
        let mut terminal = opened(world.repl(), columns);
        terminal.press("/co").shows("› /co\n▸ /compact");
        terminal.press(DOWN).shows("▸ /cost");
        terminal.press("\r").shows("› /cost\n\nNothing has been spent");
    });
}

#[test]
fn a_mention_finds_a_file_by_any_part_of_its_name() {
    at_both_widths(|world, columns| {
        world.write("src/click/Hardcore.py", "THE-SECOND");
        world.write("src/click/core.py", "THE-FIRST");
        world.write("build/core.o", "");
        world.write(".gitignore", "build\n");
        let mut terminal = opened(world.repl().script([say("Read")]), columns);
        terminal
            .press("see @core")
            .shows("▸ @src/click/core.py\n  @src/click/Hardcore.py\n")
            .drops("Still listing");
        assert_lacks(&terminal.screen(), "core.o");
        terminal.press(DOWN).press("\r").shows("› see @src/click/Hardcore.py\n  claude");
        terminal.press("\r").answers("Read");
        assert_has(&world.model.main_requests()[0].latest, "THE-SECOND");
    });
}

#[test]
fn a_file_is_found_however_many_stand_before_it_and_in_an_ignored_folder_that_is_named() {
    let world = World::new();
    world.write(".gitignore", "data\n");
    world.sh("mkdir data && cd data && seq 12000 | xargs touch && touch 7-rare.txt");
    let mut terminal = repl(&world, []);
    terminal.press("@data/").shows("1 of 12002");
    terminal.press("7-").shows("▸ @data/7-rare.txt");
}

#[test]
fn esc_puts_a_menu_away_so_that_enter_sends_the_word_as_it_is() {
    let world = World::new();
    world.write("alice.txt", "HER-FILE");
    let mut terminal = repl(&world, [say("Asked")]);
    terminal.press("ask @ali").shows("▸ @alice.txt");
    terminal.press(ESC).drops("@alice.txt");
    terminal.press("\r").answers("Asked");
    assert_lacks(&world.model.main_requests()[0].latest, "HER-FILE");
}

#[test]
fn enter_takes_a_folder_and_the_user_is_told_of_what_was_clipped() {
    let world = World::new();
    world.write("source/quince.py", "");
    world.write("long.txt", "line\n".repeat(5000));
    let mut terminal = repl(&world, [say("Read")]);
    terminal.press("@long.txt and @sou").shows("▸ @source/\n");
    terminal.press("\r").shows("and @source/\n  claude");
    terminal.press("\r").answers("Read").shows("! Attached long.txt, lines 1-2000 of 5000");
    assert_has(&world.model.main_requests()[0].latest, "quince.py");
    assert_lacks(&terminal.screen(), "view_range");
}
