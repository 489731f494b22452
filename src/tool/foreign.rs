//! Other agents' names for tools, as they stand in agent files, permission rules and command lines.

use super::EDITOR;

/// What myco has for a tool of Claude Code, OpenCode, Codex, Copilot or Gemini.
#[derive(Debug, PartialEq, Eq)]
pub struct Counterpart {
    pub purpose: Purpose,
    /// myco's tools for that purpose. `mcp/NAME` stands for one MCP server.
    pub tools: &'static [&'static str],
    /// In lowercase, without hyphens and underscores.
    names: &'static [&'static str],
}

/// Tells apart the tools that myco's one editor stands for, and marks those that run commands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    RunCommands,
    ReadFiles,
    EditFiles,
    Other,
}

/// The names of myco's own tools, whether or not a given agent is offered them.
pub const OWN_NAMES: &[&str] = &[
    EDITOR,
    "apply_patch",
    "ask_user",
    "background_cancel",
    "background_list",
    "background_output",
    "background_task",
    "bash",
    "copy_file",
    "drop_directory_index",
    "find_symbols",
    "glob",
    "grep",
    "index_directory",
    "indexed_exact_text_search",
    "indexed_semantic_text_search",
    "job",
    "lsp_status",
    "manual",
    "mcp",
    "memory",
    "memory_forget",
    "memory_recall",
    "memory_save",
    "save_project_guideline",
    "session_list",
    "session_meta",
    "session_search",
    "skill",
    "subagent",
    "todo_write",
    "wave_apply",
    "wave_rollback",
    "wave_submit",
    "web_fetch",
];

/// Copilot groups its tools, and writes a member as `GROUP/TOOL`.
const COPILOT_GROUPS: [&str; 8] =
    ["agent", "edit", "execute", "read", "runcommands", "runtasks", "search", "web"];

const COUNTERPARTS: &[Counterpart] = &[
    Counterpart {
        purpose: Purpose::RunCommands,
        tools: &["bash", "job"],
        names: &[
            "bash",
            "shell",
            "powershell",
            "terminal",
            "execute",
            "executecommand",
            "execcommand",
            "localshell",
            "shellcommand",
            "runcommands",
            "runinterminal",
            "runshellcommand",
            "runterminalcmd",
            "runtasks",
            "runtests",
        ],
    },
    Counterpart {
        purpose: Purpose::ReadFiles,
        tools: &[EDITOR],
        names: &["read", "view", "readfile", "readmanyfiles", "notebookread", "viewimage"],
    },
    Counterpart {
        purpose: Purpose::EditFiles,
        tools: &[EDITOR, "apply_patch"],
        names: &[
            "write",
            "edit",
            "multiedit",
            "notebookedit",
            "patch",
            "applypatch",
            "strreplacebasededittool",
            "strreplaceeditor",
            "replace",
            "writefile",
            "editfile",
            "editfiles",
            "editnotebook",
            "createfile",
            "createdirectory",
            "replacestringinfile",
            "inserteditintofile",
        ],
    },
    other(&["grep"], &["grep", "grepsearch", "searchfilecontent", "textsearch"]),
    other(&["glob"], &["glob", "ls", "list", "listdir", "listdirectory", "filesearch"]),
    // Copilot's searches answer with passages, so an agent that has only them expects to read code.
    Counterpart {
        purpose: Purpose::ReadFiles,
        tools: &[
            EDITOR,
            "grep",
            "glob",
            "index_directory",
            "indexed_exact_text_search",
            "indexed_semantic_text_search",
        ],
        names: &["search", "codebase", "codebasesearch", "semanticsearch"],
    },
    other(&["find_symbols", "lsp_status"], &["lsp", "usages", "listcodeusages", "problems", "geterrors"]),
    other(
        &["todo_write"],
        &[
            "todowrite",
            "todo",
            "todos",
            "writetodos",
            "managetodolist",
            "updateplan",
            "taskcreate",
            "taskupdate",
        ],
    ),
    other(&["web_fetch", "mcp/exa"], &["webfetch", "fetch", "fetchwebpage", "web"]),
    other(&["mcp/exa"], &["websearch", "googlewebsearch"]),
    other(&["mcp/grep_app"], &["codesearch", "githubrepo"]),
    other(
        &["subagent", "background_task", "background_output", "background_list", "background_cancel"],
        &["task", "agent", "customagent", "runsubagent", "spawnagent"],
    ),
    other(&["skill"], &["skill", "activateskill"]),
    other(&["ask_user"], &["askuserquestion", "askquestions", "askuser", "question"]),
    other(&["memory_save"], &["savememory"]),
    // These only serve another tool, and myco's counterpart of that tool does their work too.
    other(
        &[],
        &[
            "bashoutput",
            "killbash",
            "killshell",
            "getterminaloutput",
            "terminallastcommand",
            "taskoutput",
            "taskstop",
            "tasklist",
            "taskget",
            "todoread",
            "searchresults",
            "toolsearch",
            "enterplanmode",
            "exitplanmode",
        ],
    ),
];

const fn other(tools: &'static [&'static str], names: &'static [&'static str]) -> Counterpart {
    Counterpart { purpose: Purpose::Other, tools, names }
}

/// Looks up `Bash`, `run_shell_command` or `edit/editFiles`, in any letter case.
pub fn counterpart(name: &str) -> Option<&'static Counterpart> {
    let name = name.to_lowercase().replace(['-', '_'], "");
    let bare = match name.split_once('/') {
        None => name.as_str(),
        Some((group, "*")) if COPILOT_GROUPS.contains(&group) => group,
        Some((group, member)) if COPILOT_GROUPS.contains(&group) => member,
        Some(_) => return None,
    };
    COUNTERPARTS.iter().find(|counterpart| counterpart.names.contains(&bare))
}

/// The server in `mcp__SERVER` or `mcp__SERVER__TOOL`.
pub fn mcp_server(name: &str) -> Option<&str> {
    let rest = name.strip_prefix("mcp__")?;
    Some(rest.split_once("__").map_or(rest, |(server, _tool)| server))
}
