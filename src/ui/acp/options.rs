//! The editor's pickers: mode, model and effort.

use anyhow::{Context, Result, bail, ensure};

use super::wire::{ConfigOption, ModeInfo, Modes, OptionValue};
use crate::app::{App, End, Input, Mode};
use crate::base::{Cancel, text};
use crate::config::Effort;

pub const MODE: &str = "mode";
const MODEL: &str = "model";
const EFFORT: &str = "effort";
const DEFAULT_EFFORT: &str = "default";

/// Editors that know no config options have only this list of modes.
pub fn modes(app: &App) -> Modes {
    let available_modes = app.modes().into_iter().map(describe).collect();
    Modes { current_mode_id: mode_id(app.mode()), available_modes }
}

pub fn mode_id(mode: Mode) -> &'static str {
    describe(mode).id
}

pub fn all(app: &App) -> Vec<ConfigOption> {
    let plain = |value: &str| OptionValue { value: value.into(), name: value.into() };
    let modes = modes(app);
    let model = app.status().model;
    let mut models = app.known_models();
    if !models.contains(&model) {
        models.insert(0, model.clone());
    }
    let efforts = [DEFAULT_EFFORT].into_iter().chain(Effort::ALL.map(Effort::name));
    vec![
        ConfigOption {
            id: MODE,
            name: "Mode",
            category: "mode",
            current_value: modes.current_mode_id.into(),
            options: modes
                .available_modes
                .iter()
                .map(|mode| OptionValue { value: mode.id.into(), name: mode.name.into() })
                .collect(),
        },
        ConfigOption {
            id: MODEL,
            name: "Model",
            category: "model",
            current_value: model,
            options: models.iter().map(|id| plain(id)).collect(),
        },
        ConfigOption {
            id: EFFORT,
            name: "Effort",
            category: "thought_level",
            current_value: app.effort().map_or(DEFAULT_EFFORT, Effort::name).into(),
            options: efforts.map(plain).collect(),
        },
    ]
}

pub fn set(app: &App, option: &str, value: &str, is_working: bool) -> Result<()> {
    match option {
        MODE => {
            let mode = app.modes().into_iter().find(|mode| mode_id(*mode) == value);
            app.set_mode(mode.with_context(|| format!("there is no mode `{}`", text::one_line(value, 80)))?)
        }
        MODEL | EFFORT => {
            ensure!(!is_working, "the {option} can be changed once this turn has ended");
            ensure!(!value.trim().is_empty(), "the {option} is empty; choose one from the list");
            // The slash command of the same name does all that a change needs.
            let input = Input { text: format!("/{option} {value}"), piped: None };
            match app.submit(input, &Cancel::new()).end {
                End::Failed(why) => bail!(why),
                _ => Ok(()),
            }
        }
        _ => bail!("there is no option `{}`", text::one_line(option, 80)),
    }
}

fn describe(mode: Mode) -> ModeInfo {
    match mode {
        Mode::Work => ModeInfo { id: "default", name: "Work" },
        Mode::Ask => ModeInfo { id: "ask", name: "Ask before each change" },
        Mode::Plan => ModeInfo { id: "plan", name: "Plan" },
    }
}
