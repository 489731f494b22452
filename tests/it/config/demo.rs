//! `make demo`, which must work with no key and no config.

use super::*;

#[test]
fn the_demo_repairs_a_scratch_copy_and_says_that_it_is_scripted() {
    let world = World::new();
    let output = world.sh(&format!("'{}' '{}' 2>&1", fixture("demo/run").display(), myco_binary().display()));
    let (replay, afterwards) = output.split_once("without myco").expect(&output);
    assert_has(replay, "scripted");
    assert_has(replay, "all three tests pass");
    assert_eq!(afterwards.matches("ok  ").count(), 3, "{output}");
    assert_lacks(&world.read(fixture("demo/project/percentile.sh")), "sort -n");
    assert_eq!(world.model.connections(), 0);
}
