//! What a call would do, as its own tool reads it. Ordering, the gate and the views all work from
//! this, so that none of them has to know a tool's name or its fields.

/// One call, understood.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The name of the tool or operation, for questions, refusals and hooks.
    pub name: String,
    pub origin: Origin,
    pub title: Title,
    /// Most calls have one. A copy has two, since it reads one host and writes another.
    pub targets: Vec<Target>,
    /// Whether the same call makes sense on several hosts at once.
    pub fans_out: bool,
    /// How many of those hosts it takes at a time, if not all.
    pub batch: Option<std::num::NonZero<usize>>,
    /// Whether its writes happen in another program, which myco cannot confine.
    pub escapes_confinement: bool,
    /// The model's reason for asking the user to let this command run outside its confinement.
    pub asks_to_leave_confinement: Option<String>,
    /// Set where the call concerns its host's jobs, which the agent process then watches.
    pub job: Option<JobUse>,
    /// Filled in only where there are rules or hooks.
    pub known_as: Option<std::sync::Arc<KnownAs>>,
}

/// A call in Claude Code's terms, which are those that rules and hooks are written in.
#[derive(Debug, Clone)]
pub struct KnownAs {
    pub name: String,
    pub input: serde_json::Value,
}

/// Who wants the call. Only the model's calls are ever asked about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Model,
    /// The user's own order: `!command`, an attachment, `/undo`.
    User,
    /// A check that the user gave. The model may have edited what it runs, so it is confined as the
    /// model's commands are.
    Check,
    /// myco's own work for the model, such as collecting the diff for a review.
    Myco,
}

/// How a view presents the call.
#[derive(Debug, Clone)]
pub struct Title {
    /// A word or two, such as `edit` or `shell start`.
    pub verb: String,
    /// The command, path or query. It is the caller's text, and may hold anything.
    pub detail: String,
    pub shows: Shows,
}

/// What is worth showing of a call that went well.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shows {
    /// The whole command, and the end of its output.
    Tail,
    /// The change. Its preview is a diff too.
    Diff,
    /// How many lines there are, or the line if there is just one.
    Size,
    FirstLine,
    /// Not even the call, because another event tells of it.
    Nothing,
}

/// One place that the call touches, and what it does there.
#[derive(Debug, Clone)]
pub struct Target {
    pub place: Place,
    pub effect: Effect,
    pub subject: Subject,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Place {
    /// The agent process. What it runs or writes is bound by the local host's access.
    Myco,
    Host(String),
    /// A list or glob of hosts, as the caller wrote it.
    Hosts(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing.
    Read,
    /// Changes only myco's own records, so it needs no access but keeps its place in the order.
    Record,
    /// Runs another agent that may write. That agent's calls are judged one by one.
    Delegate,
    /// Runs a program, which the kernel can confine.
    Run,
    /// Changes the user's files, or something else that the kernel cannot confine.
    Write,
}

/// What the effect falls on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    /// Nothing that a rule could name.
    None,
    /// A line of shell, whether it starts a process or is typed into an open shell.
    Command {
        line: String,
        cwd: Option<String>,
        stdin: Option<String>,
    },
    /// Files and folders, as the caller wrote them.
    Paths(Vec<String>),
    /// A file, or all that a search finds below a folder.
    Tree(String),
    Url(String),
    /// The role of a subagent.
    Agent(String),
    /// Without `tool`, the server is only asked what it offers.
    Mcp {
        server: String,
        tool: Option<String>,
    },
}

#[derive(Debug, Clone)]
pub struct JobUse {
    /// The job, where the call names one.
    pub id: Option<String>,
    /// For how long at most, if the call does nothing but wait for the job.
    pub waits: Option<std::time::Duration>,
}

impl Plan {
    /// A call of the model's with one target, in the agent process. Routing moves a host tool's plan
    /// to its host, so that the tool need not know where it runs.
    pub fn new(effect: Effect, verb: &str, detail: impl Into<String>) -> Self {
        Self {
            name: String::new(),
            origin: Origin::Model,
            title: Title { verb: verb.into(), detail: detail.into(), shows: Shows::FirstLine },
            targets: vec![Target { place: Place::Myco, effect, subject: Subject::None }],
            fans_out: false,
            batch: None,
            escapes_confinement: false,
            asks_to_leave_confinement: None,
            job: None,
            known_as: None,
        }
    }

    /// A search for `query` below `path`, which is the working directory by default.
    pub fn search(effect: Effect, verb: &str, query: &str, path: Option<&str>) -> Self {
        let detail = match path {
            Some(path) => format!("{query} in {path}"),
            None => query.to_owned(),
        };
        Self::new(effect, verb, detail).about(Subject::Tree(path.unwrap_or(".").into())).showing(Shows::Size)
    }

    #[must_use]
    pub fn showing(mut self, shows: Shows) -> Self {
        self.title.shows = shows;
        self
    }

    #[must_use]
    pub fn fanning_out(self) -> Self {
        Self { fans_out: true, ..self }
    }

    /// Gives every target this subject.
    #[must_use]
    pub fn about(mut self, subject: Subject) -> Self {
        for target in &mut self.targets {
            target.subject = subject.clone();
        }
        self
    }

    /// Moves every target to this place.
    #[must_use]
    pub fn at(mut self, place: Place) -> Self {
        for target in &mut self.targets {
            target.place = place.clone();
        }
        self
    }

    /// Whether every target has this effect.
    pub fn only(&self, effect: Effect) -> bool {
        self.targets.iter().all(|target| target.effect == effect)
    }

    /// Whether it runs a program or writes anywhere.
    pub fn needs_access(&self) -> bool {
        self.targets.iter().any(|target| target.effect.needs_access())
    }

    /// Where the call happens, unless it has several targets.
    pub fn place(&self) -> Option<&Place> {
        match &self.targets[..] {
            [only] => Some(&only.place),
            _ => None,
        }
    }
}

impl Title {
    /// Joins the parts of a detail that the call gave, as in `train: python train.py`.
    pub fn join(parts: &[&Option<String>], between: &str) -> String {
        let given: Vec<&str> = parts.iter().filter_map(|part| part.as_deref()).collect();
        given.join(between)
    }
}

impl Effect {
    /// Whether an access level has any say in it, beyond turning the host off.
    pub fn needs_access(self) -> bool {
        matches!(self, Self::Run | Self::Write)
    }
}

impl Subject {
    pub fn path(path: &str) -> Self {
        Self::Paths(vec![path.to_owned()])
    }

    /// The files and folders that it names.
    pub fn paths(&self) -> &[String] {
        match self {
            Self::Paths(paths) => paths,
            Self::Tree(root) => std::slice::from_ref(root),
            _ => &[],
        }
    }

    /// The folders that a command names as its own: its `cwd`, and `app` in `cd app && make`. The second is a
    /// guess, which may be no folder at all.
    pub fn folders_of_command(&self) -> Vec<String> {
        let Self::Command { line, cwd, .. } = self else { return Vec::new() };
        let mut folders = Vec::from_iter(cwd.clone());
        if let Some(rest) = line.trim_start().strip_prefix("cd ") {
            let dir =
                rest.split(['&', ';', '|', '\n']).next().unwrap_or(rest).trim().trim_matches(['"', '\'']);
            match cwd {
                Some(cwd) if !dir.starts_with(['/', '~']) => folders.push(format!("{cwd}/{dir}")),
                _ => folders.push(dir.to_owned()),
            }
        }
        folders
    }

    pub fn is_command(&self) -> bool {
        matches!(self, Self::Command { .. })
    }
}
