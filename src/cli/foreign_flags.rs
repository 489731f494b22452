//! The flags of Claude Code and Codex that myco lacks, each with myco's way to do the same.

const ACCESS: &str = "use --access with read-only, ask, workspace or full";
const NO_QUESTIONS: &str = "use --access ask to be asked, or --access workspace to be confined instead";
const JSON: &str = "use --output-format json or stream-json";
const CONFIG: &str = "put the settings in a file, and name it with --config";
const EDITOR: &str = "an editor starts `myco --mode acp`; see: myco --help editors";

const WAYS: &[(&[&str], &str)] = &[
    (&["--sandbox", "-s"], ACCESS),
    (&["--ask-for-approval", "-a"], NO_QUESTIONS),
    (&["--full-auto"], "use --access workspace"),
    (&["--yolo", "--dangerously-bypass-approvals-and-sandbox"], "use --access full"),
    (&["--allow-dangerously-skip-permissions"], "leave it out; /access changes the level in a session"),
    (&["--json", "--experimental-json"], JSON),
    (&["--include-partial-messages"], "leave it out; --output-format stream-json always has the deltas"),
    (&["--input-format", "--replay-user-messages"], "pipe one message a line to myco, without -p"),
    (&["--output-schema"], "use --json-schema"),
    (&["--output-last-message", "-o"], "use -p, and redirect stdout, which holds only the answer"),
    (&["--image", "-i"], "name the image in the prompt, as @shot.png"),
    (&["--cd"], "use -C DIR"),
    (&["--skip-git-repo-check"], "leave it out; myco works outside a repository too"),
    (&["--ephemeral"], "use --no-session"),
    (&["--oss", "--local-provider"], "name the model, as in -m ollama/qwen3"),
    (&["--search"], "leave it out; web_fetch and the MCP server exa are there unless you pass --offline"),
    (&["--profile"], CONFIG),
    (&["--setting-sources"], "--bare leaves out what other agents set up, and --settings adds a file"),
    (&["--agents"], "write each agent as .myco/agents/NAME.md; see: myco --help skills"),
    (&["--plugin-dir"], "install the plugin in Claude Code, or link its folders into .myco/"),
    (&["--permission-prompt-tool"], "a PermissionRequest hook can answer; see: myco --help hooks"),
    (&["--disable-slash-commands"], "use --bare"),
    (&["--debug"], "set MYCO_LOG=debug"),
    (&["--betas"], "set `headers` under [providers.anthropic]"),
    (&["--worktree", "-w"], "make one with `git worktree add`, and start myco there with -C"),
    (&["--ide"], EDITOR),
];

/// What to tell someone who gave `flag`, if it is another agent's.
pub fn advice(flag: &str) -> Option<String> {
    let (_, way) = WAYS.iter().find(|(flags, _)| flags.contains(&flag))?;
    Some(format!("myco has no {flag}: {way}"))
}
