//! The Markdown of `/session`, `/model`, `/effort`, `/cost` and `/context`.

use crate::agent::{Agent, Ledger, Share};
use crate::base::text;
use crate::config::Effort;
use crate::model::{ModelInfo, Offer};
use crate::session::{Session, Spend};

/// A router lists hundreds, which would bury the other providers.
const MAX_LISTED_OF_A_PROVIDER: usize = 40;
const BAR_CELLS: u64 = 40;
const SHADES: [char; 5] = ['█', '▓', '▒', '▚', '░'];
const FREE: char = '·';

pub fn session(session: &Session) -> String {
    let meta = session.meta();
    let state = match (session.store(), session.is_saved()) {
        (None, _) => "It is not being saved.".into(),
        (_, false) => "It is saved from its first message on.".into(),
        (_, true) => format!("Resume it with `myco --resume {}`.", meta.short_id()),
    };
    format!("{}\n\n{state}", meta.describe())
}

pub fn effort(effort: Option<Effort>) -> String {
    format!("Effort: {}. The levels: {}.", effort.map_or("default", Effort::name), effort_levels())
}

pub fn effort_levels() -> String {
    format!("{}, or default", Effort::ALL.map(Effort::name).join(", "))
}

pub fn cost(ledger: &Ledger, main: &ModelInfo) -> String {
    let by_model = ledger.by_model();
    if by_model.is_empty() {
        return "Nothing has been spent in this session.".into();
    }
    let row = |name: &str, spend: &Spend| {
        let (input, usage) = (spend.usage.prompt_tokens(), spend.usage);
        let cached = usage.cache_read_input_tokens * 100 / input.max(1);
        format!("| {name} | {input} | {cached}% | {} | {} |\n", usage.output_tokens, spend.cost())
    };
    let mut table = "| Model | Tokens in | Cached | Tokens out | Cost |\n|---|--:|--:|--:|--:|\n".to_owned();
    table.extend(by_model.iter().map(|(model, spend)| row(model, spend)));
    if by_model.len() > 1 {
        table += &row("**Session**", &ledger.total());
    }
    if ledger.total().dollars.is_none() {
        table +=
            "\nTo price a model, give it `input_price` and `output_price` under `[models]` in the config.";
    } else if main.estimated {
        table += &format!("\nThe prices of {} are estimates.", main.id);
    }
    table
}

/// While a turn holds the agent, only the total is known.
pub fn context_in_turn(used: u64, window: u64) -> String {
    format!("About {used} of {window} tokens. Between turns, /context also lists the parts.")
}

/// The guidance files that `agent` has been given, and those that it has not.
pub fn guidance(agent: &Agent) -> String {
    let standing = agent.standing_guidance();
    let reached: Vec<&str> = agent.reached_guidance().collect();
    let mut list = String::new();
    for name in standing.files.iter().map(|file| file.name.as_str()).chain(reached.iter().copied()) {
        list += &format!("\n- `{name}`");
    }
    for (name, reason) in standing.set_aside.iter().filter(|(name, _)| !reached.contains(&name.as_str())) {
        list += &format!("\n- Not loaded: {name}, since {reason}");
    }
    if list.is_empty() { list } else { format!("\n\nInstruction files:\n{list}") }
}

pub fn context(shares: &[Share; 5], window: u64) -> String {
    let used: u64 = shares.iter().map(|share| share.tokens).sum();
    let whole = window.max(used).max(1);
    let cells = |tokens: u64| (tokens * BAR_CELLS).div_ceil(whole) as usize;
    let filled =
        shares.iter().zip(SHADES).flat_map(|(share, shade)| std::iter::repeat_n(shade, cells(share.tokens)));
    let bar: String = filled.chain(std::iter::repeat(FREE)).take(BAR_CELLS as usize).collect();
    let parts = shares.iter().zip(SHADES).map(|(share, shade)| (shade, share.name, share.tokens));
    let rows = parts.chain([(FREE, "Free", whole - used)]).map(|(shade, name, tokens)| {
        format!("| {shade} {name} | {tokens} | {:.1}% |\n", tokens as f64 * 100.0 / whole as f64)
    });
    let rows: String = rows.collect();
    format!(
        "{bar}\n\n| Part | Tokens | Share |\n|---|--:|--:|\n{rows}\nAbout {used} of {window} tokens; myco compacts at 80%."
    )
}

pub fn models(current: &str, offers: &[Offer]) -> String {
    let mut report =
        format!("Model: `{current}`\n\nSwitch with `/model ID`, or look for one with `/model WORD`.\n");
    for offer in offers {
        let shown: Vec<_> =
            offer.ids.iter().take(MAX_LISTED_OF_A_PROVIDER).map(|id| text::literal(id)).collect();
        report += &format!("\n- **{}**: {}", text::literal(&offer.provider), shown.join(", "));
        if offer.ids.len() > shown.len() {
            report += &format!(", and {} more", offer.ids.len() - shown.len());
        }
    }
    report
}
