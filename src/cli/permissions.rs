//! The flags that Claude Code has for rules and permission modes, in myco's terms.

use anyhow::{Result, ensure};
use lexopt::ValueExt;

use crate::access::{EDITS_HERE, Rule, Span, is_tool_name};
use crate::app::Options;
use crate::call::Access;
use crate::config::{Flags, Verdict, WrittenRule};

#[derive(Clone, Copy, PartialEq)]
pub enum PermissionMode {
    Ask,
    AcceptEdits,
    Plan,
    Bypass,
}

impl PermissionMode {
    pub const NAMES: [(&str, Self); 6] = [
        ("default", Self::Ask),
        ("manual", Self::Ask),
        ("dontAsk", Self::Ask),
        ("acceptEdits", Self::AcceptEdits),
        ("plan", Self::Plan),
        ("bypassPermissions", Self::Bypass),
    ];

    /// Sets the level or mode that this stands for, which must not clash with `--access`.
    pub fn apply(self, options: &mut Options, flags: &mut Flags) -> Result<()> {
        let level = match self {
            Self::Plan => {
                options.plan = true;
                return Ok(());
            }
            Self::Bypass => Access::Full,
            Self::Ask | Self::AcceptEdits => Access::Ask,
        };
        ensure!(
            options.access.is_none_or(|given| given == level),
            "this permission mode means --access {level}, so it cannot go with another --access"
        );
        options.access = Some(level);
        if self == Self::AcceptEdits {
            flags.rules.push(WrittenRule::new(Verdict::Allow, EDITS_HERE, "--permission-mode acceptEdits"));
        }
        Ok(())
    }
}

/// The value of `flag`, and each further argument that is nothing but rules. So a prompt may follow.
pub fn read_rules(flag: &str, verdict: Verdict, parser: &mut lexopt::Parser) -> Result<Vec<WrittenRule>> {
    let mut lists = vec![parser.value()?.string()?];
    while let Some(list) = parser.raw_args()?.next_if(|word| word.to_str().is_some_and(is_list_of_rules)) {
        lists.push(list.string()?);
    }
    let mut rules = Vec::new();
    for text in lists.iter().flat_map(|list| WrittenRule::split(list)) {
        let rule = WrittenRule::new(verdict, text, flag);
        // A script must not run without a restriction that it asked for.
        if let (Verdict::Deny, Err(why)) = (verdict, Rule::parse(rule.clone(), Span::Always)) {
            anyhow::bail!("{flag} cannot take `{text}`: {why}");
        }
        rules.push(rule);
    }
    Ok(rules)
}

fn is_list_of_rules(argument: &str) -> bool {
    let is_rule = |text: &&str| {
        let name = text.split('(').next().unwrap_or_default();
        is_tool_name(name)
            && !name.starts_with('-')
            && (text.contains('(') || name.starts_with("mcp__") || name.starts_with(char::is_uppercase))
    };
    let rules = WrittenRule::split(argument);
    !rules.is_empty() && rules.iter().all(is_rule)
}
