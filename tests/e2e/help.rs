//! Every `--help` of both programs has an example.

use std::path::Path;

use grinta_harness::{World, world};

/// Returns how many pages there are from this one down.
fn check(world: &World, program: &Path, words: &[&str]) -> usize {
    let page = world.program(program).args(words).args(["--help"]).ok().stdout;
    let name = format!("{} {}", program.file_name().unwrap().display(), words.join(" "));
    let examples = page.split_once("\nExample").map_or("", |(_, examples)| examples);
    assert!(examples.contains(name.trim_end()), "`{name} --help` has no example of itself:\n{page}");

    let listing = page.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = listing.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands = commands.filter(|command| !["", "help"].contains(command));
    1 + commands.map(|command| check(world, program, &[words, &[command]].concat())).sum::<usize>()
}

#[test]
fn every_help_page_has_an_example() {
    let world = world!();
    assert!(check(&world, &world.grinta, &[]) > 30);
    assert!(check(&world, &world.grintad, &[]) > 3);
}
