//! The rules of docs/architecture.md that the compiler cannot hold.

use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// The first column of the code map.
fn documented_order() -> Vec<String> {
    let page = read("docs/architecture.md");
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once('`'));
    rows.map(|(module, _)| module.into()).collect()
}

fn sources(module: &str) -> Vec<PathBuf> {
    let folder = Path::new(ROOT).join("src").join(module);
    let files = ignore::Walk::new(&folder)
        .flatten()
        .map(ignore::DirEntry::into_path)
        .chain([folder.with_extension("rs")]);
    files
        .filter(|path| path.is_file() && path.extension().is_some_and(|extension| extension == "rs"))
        .collect()
}

/// The modules that follow `crate::`, alone or in a group.
fn imports(source: &str) -> Vec<&str> {
    let mut modules = Vec::new();
    for path in source.split("crate::").skip(1) {
        let group = path.strip_prefix('{').and_then(|group| group.split(';').next());
        let paths: Vec<_> = group.map_or(vec![path], |group| group.split(',').collect());
        modules.extend(
            paths.iter().filter_map(|path| path.trim().split(|mark: char| !mark.is_alphanumeric()).next()),
        );
    }
    modules
}

#[test]
fn the_code_map_lists_the_modules_in_their_order() {
    let main = read("src/main.rs");
    let declared: Vec<_> =
        main.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    assert_eq!(documented_order(), declared);
}

#[test]
fn a_module_imports_only_modules_above_it() {
    let order = documented_order();
    for (place, module) in order.iter().enumerate() {
        assert!(!sources(module).is_empty(), "{module} has no source");
        for file in sources(module) {
            let source = read(&file);
            let later =
                imports(&source).into_iter().find(|name| order[place + 1..].iter().any(|it| it == name));
            assert_eq!(later, None, "{} imports a later module", file.display());
        }
    }
}

#[test]
fn only_the_front_ends_print() {
    let order = documented_order();
    for file in
        order.iter().filter(|module| !["ui", "cli"].contains(&module.as_str())).flat_map(|it| sources(it))
    {
        let source = read(&file);
        assert!(!source.contains("println!") && !source.contains("print!("), "{} prints", file.display());
    }
}
