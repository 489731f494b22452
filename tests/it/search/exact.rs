//! Watched roots, discovery and exact search.

use super::*;

fn find(query: &str) -> Reply {
    call("indexed_exact_text_search", json!({"query": query}))
}

#[test]
fn hits_give_path_line_and_snippet_here_and_on_a_remote() {
    let world = World::new();
    let hash = "9fceb02d0ae598e95dc970b74767f19372d61af8";
    for (host, base) in [("local", world.project.clone()), ("far", world.remote("far").home)] {
        world.write(base.join("notes/code.rs"), "// start\r\nfn parseHostAlias() {}\r\n");
        world.write(
            base.join("notes/release_plan.md"),
            format!("# {host}\n\nShip {hash}.\n証明書を更新する\n"),
        );
        let calls =
            [index("notes"), find("host_alias"), find(hash), find(&hash[..8]), find("更新"), find("plan")];
        let [added, part, whole_hash, short_hash, japanese, by_name] =
            answers(&world, calls.map(|call| call.on(host)));
        assert_has(&added, "2 text files");
        assert_eq!(part, "notes/code.rs:2: fn parseHostAlias() {}");
        assert_eq!(whole_hash, format!("notes/release_plan.md:3: Ship {hash}."));
        assert_eq!(short_hash, whole_hash);
        assert_starts(&japanese, "notes/release_plan.md:4: 証明書");
        assert_eq!(by_name, format!("notes/release_plan.md:1: # {host}"));
    }
}

#[test]
fn the_next_search_sees_every_change() {
    let world = World::new();
    world.write("notes/a.md", "walrus");
    world.write("notes/b.md", "otter");
    // Same size, same inode and the old time put back.
    let change = bash("cd notes; touch -r a.md ../t; printf beluga > a.md; touch -r ../t a.md; mv b.md c.md");
    let [_, before, _, old, new, moved] = answers(
        &world,
        [index("notes"), find("walrus"), change, find("walrus"), find("beluga"), find("otter")],
    );
    assert_eq!(before, "notes/a.md:1: walrus");
    assert_starts(&old, "No matches");
    assert_eq!([new, moved], ["notes/a.md:1: beluga", "notes/c.md:1: otter"]);
}

#[test]
fn path_and_max_results_narrow_a_search_and_a_dropped_root_is_gone() {
    let world = World::new();
    for name in ["one/a", "one/b", "two/c"] {
        world.write(name, "heron");
    }
    let drop = call("drop_directory_index", json!({"path": "one"}));
    let (within, capped) = (find("heron").with("path", "two"), find("heron").with("max_results", 1));
    let [_, _, within, capped, _, after] =
        answers(&world, [index("one"), index("two"), within, capped, drop, find("heron")]);
    assert_eq!([within, after], ["two/c:1: heron"; 2]);
    assert_has(&capped, "best 1 of 3");
}

#[test]
fn skills_and_guidance_are_searchable_unasked_but_not_through_links_out_of_the_project() {
    let world = World::new();
    world.write(".claude/skills/ship/steps.md", "zeppelin one");
    world.write("tools/lint/SKILL.md", "zeppelin two");
    world.write("tools/lint/more.txt", "zeppelin three");
    world.write("api/CLAUDE.md", "zeppelin four");
    world.write("api/main.c", "zeppelin unlisted");
    world.write("node_modules/x/AGENTS.md", "zeppelin foreign");
    std::os::unix::fs::symlink(world.write("~/diary", "zeppelin private"), world.path("api/AGENTS.md"))
        .unwrap();
    let [found] = answers(&world, [find("zeppelin")]);
    let mut words: Vec<_> = found.lines().map(|line| line.rsplit(' ').next().unwrap()).collect();
    words.sort_unstable();
    assert_eq!(words, ["four", "one", "three", "two"]);
}

#[test]
fn no_query_is_a_syntax_error() {
    let world = World::new();
    let queries = ["a::b<T>( \"x", "https://x/y?z=*", "-*", "title:[1 TO", "AND", "\\"];
    world.write("AGENTS.md", queries.join("\n"));
    for (answer, line) in answers(&world, queries.map(find)).iter().zip(1..) {
        assert_starts(answer, &format!("AGENTS.md:{line}: "));
    }
}

#[test]
fn what_cannot_be_indexed_is_named_with_a_way_forward() {
    let world = World::new();
    world.write("notes/photo.png", b"\x89PNG\0");
    world.write("notes/big.log", "x".repeat(9 << 20));
    world.sh("mkfifo notes/pipe; mkdir huge; cd huge; seq 20001 | xargs touch");
    world.write("AGENTS.md", b"\xff\xfex\0");
    let [added, found] = answers(&world, [index("notes"), find("x")]);
    assert_has(&found, "binary or UTF-16: AGENTS.md");
    assert_has(&added, "binary or UTF-16: notes/photo.png");
    assert_has(&added, "over 8 MiB (use `grep`): notes/big.log");

    let calls = [index("huge"), index("absent"), find("x").with("path", "huge"), find(" ")];
    let [huge, absent, unindexed, blank] = refusals(&world, calls);
    assert_has(&huge, "more than 20000 files and folders. Search it with `grep`");
    assert_has(&absent, "cannot open");
    assert_has(&unindexed, "`index_directory`");
    assert_has(&blank, "the query is empty");
}

#[test]
fn a_word_is_found_in_either_unicode_form_and_beside_digits() {
    let world = World::new();
    world.write(
        "notes/a.md",
        "x\nthe cafe\u{301}\nna\u{ef}ve\nsince v1.2.3\nstruct OAuth2Token;\nfn getOAuthUrl()\n",
    );
    world.write("notes/re\u{301}sume\u{301}.md", "work");
    let queries = ["caf\u{e9}", "nai\u{308}ve", "1.2.3", "oauth", "r\u{e9}sum\u{e9}"];
    let run = world.run([index("notes")].into_iter().chain(queries.map(find)));
    let wanted = ["a.md:2:", "a.md:3:", "a.md:4:", "a.md:5: struct OAuth2Token; [also at 6]", ".md:1: work"];
    assert_eq!(run.results.len(), 1 + wanted.len());
    for (result, wanted) in run.results[1..].iter().zip(wanted) {
        assert_has(&result.text, wanted);
    }
}

#[test]
fn an_indexed_link_is_followed_to_where_it_points_now() {
    let world = World::new();
    world.write("one/a.md", "heron");
    world.write("two/b.md", "heron");
    world.sh("ln -s one current");
    let drop = call("drop_directory_index", json!({"path": "current"}));
    let [_, before, _, after, _, dropped] = answers(
        &world,
        [index("current"), find("heron"), bash("ln -sfn two current"), find("heron"), drop, find("heron")],
    );
    assert_eq!([before, after], ["one/a.md:1: heron", "two/b.md:1: heron"]);
    assert_starts(&dropped, "No matches");
}
