//! Against the real Python and TypeScript servers, at each level of access.

use super::{find, references};
use crate::support::*;

struct Project {
    server: &'static str,
    files: [(&'static str, &'static str); 3],
    /// Where `twice` is defined, and where it is called.
    places: [&'static str; 2],
}

const PYTHON: Project = Project {
    server: "pyright-langserver",
    files: [
        ("pyproject.toml", ""),
        ("lib.py", "def twice(n):\n    return 2 * n\n"),
        ("main.py", "from lib import twice\n\ntwice(1)\n"),
    ],
    places: ["twice (function) lib.py:1", "  main.py:3: twice(1)"],
};

const TYPESCRIPT: Project = Project {
    server: "typescript-language-server",
    files: [
        ("tsconfig.json", "{}"),
        ("lib.ts", "export function twice(n: number) { return 2 * n; }\n"),
        ("main.ts", "import { twice } from './lib';\n\ntwice(1);\n"),
    ],
    places: ["twice (function) lib.ts:1", "  main.ts:3: twice(1);"],
};

fn answers_at_every_level(project: &Project) {
    let levels: &[&str] =
        if cfg!(target_os = "linux") { &["full", "workspace", "read-only"] } else { &["full"] };
    for level in levels {
        let world = World::new();
        world.install(project.server);
        world.install("node");
        for (name, content) in project.files {
            world.write(name, content);
        }
        let launch = world.prompt("go").args(["--access", level]).patience(PATIENCE * 2);
        let run = launch.script([find("twice"), references("twice")]).run();
        for place in project.places {
            assert_has(&run.results[1].text, place);
        }
        assert_eq!(world.files(".").len(), project.files.len());
    }
}

#[test]
fn pyright_finds_definitions_and_references_at_every_level() {
    answers_at_every_level(&PYTHON);
}

#[test]
fn the_typescript_server_finds_definitions_and_references_at_every_level() {
    answers_at_every_level(&TYPESCRIPT);
}
