use super::*;

fn with_fields<T>(lines: &str, read: impl Fn(&Fields) -> T) -> T {
    read(&Document::parse(&format!("---\n{lines}\n---\nBody")).unwrap().fields)
}

#[test]
fn a_description_reads_the_same_however_it_is_written() {
    for (lines, expected) in [
        ("description: Use when: releasing", "Use when: releasing"),
        ("Description :\tstray spaces  ", "stray spaces"),
        ("description:no space", "no space"),
        ("name: x\n description: indented by mistake", "indented by mistake"),
        ("  name: x\n  description: all indented", "all indented"),
        ("description: Fix #12 in C# # a comment", "Fix #12 in C#"),
        ("# a comment\ndescription: a\n# another\nname: x", "a"),
        (r#"description: "say \"hi\"\n\u00e9 # in C:\dir" # out"#, "say \"hi\" é # in C:\\dir"),
        ("description: 'it''s'", "it's"),
        ("description: \"Quoted\" at the start only", "\"Quoted\" at the start only"),
        ("description: \"two\n  lines\"", "two lines"),
        ("description: [WIP] {x} *y &z", "[WIP] {x} *y &z"),
        ("description: >-\n  folded\n\n  name: text\nname: x", "folded name: text"),
        ("description: |\n  # kept\n  ---\n  too", "# kept --- too"),
        ("description:\n  below\n  the key", "below the key"),
        (
            "description: runs on\nwithout indent, see\nhttps://example.org",
            "runs on without indent, see https://example.org",
        ),
        ("description: one\n  Triggers: two", "one Triggers: two"),
        ("metadata:\n  a: b\n  description: inner\ndescription: outer", "outer"),
    ] {
        assert_eq!(
            with_fields(lines, |fields| fields.text("description")).as_deref(),
            Some(expected),
            "{lines}"
        );
    }
}

#[test]
fn a_list_reads_the_same_however_it_is_written() {
    for lines in [
        "tools: Read, Bash(git diff:*)",
        "tools: Read Bash(git diff:*)",
        "tools: \"Read, Bash(git diff:*)\"",
        "tools: [\"Read\", 'Bash(git diff:*)'] # why",
        "tools: [\n  Read,\n  Bash(git diff:*),\n]",
        "tools:\n  - Read # why\n  # - Write\n  - \"Bash(git diff:*)\"",
        "tools:\n- Read\n- Bash(git diff:*)\nname: x",
        "tools:\n* Read\n* Bash(git diff:*)",
    ] {
        let tools = with_fields(lines, |fields| fields.get("tools").unwrap().list());
        assert_eq!(tools, ["Read", "Bash(git diff:*)"], "{lines}");
    }
}

#[test]
fn fields_nest_by_indentation_or_in_braces() {
    for lines in [
        "permission:\n  edit: deny\n  bash:\n    \"git *\": allow\n    '*': ask",
        "permission: # why\n\tedit: deny\n\tbash: {\"git *\": allow, \"*\": ask}",
        "permission: { edit: deny, bash: { \"git *\": allow, \"*\": ask } }",
        "permission: {\n  \"edit\": \"deny\",\n  \"bash\": {\"*\": \"ask\"}\n}",
    ] {
        let read = with_fields(lines, |fields| {
            let permission = fields.get("permission").unwrap().fields();
            [permission.text("edit"), permission.get("bash").unwrap().fields().text("*")]
        });
        assert_eq!(read, [Some("deny".into()), Some("ask".into())], "{lines}");
    }
}

#[test]
fn nested_lists_and_tables_become_json() {
    let lines = "hooks:\n  Stop:\n    - matcher: \"1\"\n      hooks:\n      - type: command\n        timeout: 5\n        \
                 command: |\n          a  b\n          c\n        args: [x, 'y z']\n    - hooks: []\nname: x";
    let handler =
        serde_json::json!({"type": "command", "timeout": 5, "command": "a  b\nc", "args": ["x", "y z"]});
    assert_eq!(
        with_fields(lines, |fields| fields.get("hooks").unwrap().to_json()),
        serde_json::json!({"Stop": [{"matcher": "1", "hooks": [handler]}, {"hooks": []}]})
    );
}

#[test]
fn the_body_is_what_follows_the_second_fence() {
    let body = |text| Document::parse(text).map(|document| document.body).map_err(|error| error.to_string());
    assert_eq!(body("\n\n--- \na: b\n ----\t\n\nOne\n---\nTwo\n"), Ok("One\n---\nTwo"));
    assert_eq!(body("Just text\n---\nmore"), Ok("Just text\n---\nmore"));
    assert_eq!(body("---\n---"), Ok(""));
    assert!(body("---\nname: x\nBody").unwrap_err().contains("never ends"));
}

const SEEDS: [&str; 3] = [
    "---\nname: ship\ndescription: \"Use when: é \\u00e9 \\\"x\\\"\" # c\nmetadata:\n  a: 'it''s'\n---\nBody $1\n",
    "---\ndescription: >-\n  日本語 🦀\n\n  more\ntools:\n  - Read\n  - Bash(git diff:*)\n---\n# Title\n",
    "---\ntools: [Read, \"Grep\"]\npermission: { edit: deny, bash: { \"*\": ask } }\nmode:\n\twrite: false\n---\n",
];
const PIECES: [&str; 24] = [
    "\n", "\r", "\t", " ", ":", ": ", "-", "---\n", "\"", "'", "\\", "\\u", "\\x", "\\ud800", " # ", "{",
    "}", "[", "(", "|", "é", "🦀", "\u{a0}", "\0",
];

fn mutant(random: &mut fastrand::Rng) -> String {
    let mut text = random.choice(SEEDS).unwrap().to_owned();
    for _ in 0..random.usize(1..12) {
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        let end = text.floor_char_boundary(start + random.usize(..12));
        let replacement = match random.u8(..4) {
            0 => String::new(),
            1 => text[start..end].repeat(random.usize(2..6)),
            2 => format!("{}{}", random.choice(PIECES).unwrap(), &text[start..end]),
            _ => random.choice(PIECES).unwrap().to_owned(),
        };
        text.replace_range(start..end, &replacement);
    }
    text
}

/// Every field read in every way.
fn readings(fields: &Fields) -> Vec<String> {
    let read = |(key, value): (&str, &Value)| {
        assert!(!value.text().contains('\n') && !value.list().contains(&String::new()));
        format!(
            "{key} {} {:?} {} {:?}",
            value.text(),
            value.list(),
            value.to_json(),
            readings(&value.fields())
        )
    };
    fields.iter().map(read).collect()
}

#[test]
fn mutated_front_matter_never_panics_or_takes_from_the_body() {
    for seed in crate::base::seeds(3000) {
        let text = mutant(&mut fastrand::Rng::with_seed(seed));
        let Ok(document) = Document::parse(&text) else { continue };
        assert!(text.trim_end().ends_with(document.body), "seed {seed}: {text:?}");
        let longer = format!("{text}\nname: from the body\n---\n");
        let longer = Document::parse(&longer).unwrap();
        assert_eq!(readings(&longer.fields), readings(&document.fields), "seed {seed}: {text:?}");
    }
}

#[test]
fn any_lines_below_a_key_leave_the_field_above_it_alone() {
    let pieces =
        ["k:", "k: v\n", "  - a\n", "  b: ", " b\n", "{", "}", "[", ",", "(", "\"", "'", "\\", " # ", "|"];
    crate::base::fuzz::check(&pieces, |text| {
        with_fields(&format!("name: x\nother: {text}"), |fields| {
            assert_eq!(fields.text("name").as_deref(), Some("x"));
            for (_, value) in fields.iter() {
                assert!(!value.list().contains(&String::new()) && !value.to_json().is_null());
            }
        });
    });
}
