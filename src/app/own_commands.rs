//! The slash commands that myco does not bring itself: Markdown files, and the prompts of MCP servers.

use std::mem;

use anyhow::Result;

use super::turns::Turns;
use super::{App, End};
use crate::agent;
use crate::call::{Call, Origin, Plan};
use crate::extension::{self, Invocation, Library};
use crate::model::message::UserMessage;

impl App {
    /// Takes the user's own use of an MCP server through the gate. `detail` is the resource or the prompt.
    pub(super) fn admit_to_server(&self, server: &str, detail: &str, call: &Call) -> Result<Call> {
        let plan = Plan { origin: Origin::User, ..self.servers.plan(server, None, detail) };
        self.commons.switchboard.admit(&plan, call)?.approve(&|_| Ok(plan.title.detail.clone()))
    }
}

impl Turns<'_> {
    pub(super) fn run_own_command(
        &mut self,
        name: &str,
        arguments: &str,
        piped: Option<String>,
    ) -> Result<End, agent::End> {
        let app = self.app;
        if let Some((server, prompt)) = app.servers.split_prompt_command(name) {
            return self.send_prompt(server, prompt, arguments, piped);
        }
        // The file may have been written since the start.
        let reloaded = app.library.command(name).is_none().then(|| Library::load(app.config()));
        let library = reloaded.as_ref().unwrap_or(&app.library);
        let Some(command) = library.command(name) else {
            return Ok(End::Failed(match library.why_skipped(name) {
                Some(reason) => format!("/{name} cannot be used: {reason}"),
                None => format!("there is no command /{name}; /help lists them"),
            }));
        };
        let Invocation { prompt, model, allowed_tools } = command.invoke(arguments)?;
        self.allow_for_this_turn(&allowed_tools, command);
        let Some(wanted) = model else { return self.send(prompt, arguments, piped) };

        // As with an agent's file, the code does not go to a vendor that the user has not chosen.
        let model = app.commons.models.for_role(&wanted, &self.agent.profile.model);
        if model.info().id != wanted {
            app.commons.events.info(format!("/{name} asks for {wanted}, and runs on {}.", model.info().id));
        }
        let usual = mem::replace(&mut self.agent.profile.model, model);
        let end = self.send(prompt, arguments, piped);
        self.agent.profile.model = usual;
        end
    }

    /// `/mcp NAME`
    pub(super) fn check_server(&self, server: &str) -> Result<String> {
        let call = self.app.admit_to_server(server, "", &self.call())?;
        self.app.servers.check(server, &call.cancel)
    }

    fn send_prompt(
        &mut self,
        server: &str,
        prompt: &str,
        arguments: &str,
        piped: Option<String>,
    ) -> Result<End, agent::End> {
        let call = self.app.admit_to_server(server, prompt, &self.call())?;
        let mut output =
            self.app.servers.get_prompt(server, prompt, &extension::split_words(arguments), &call)?;
        if output.text.trim().is_empty() {
            return Ok(End::Failed(format!("the prompt `{prompt}` of the MCP server `{server}` is empty")));
        }
        self.app.config().secrets.mask(&mut output.text);
        let mut message = UserMessage { text: output.text, ..mem::take(&mut self.attached) };
        message.images.extend(output.images);
        // The words are the server's, so an `@path` among them attaches nothing.
        self.send_as_it_is(message, arguments, piped)
    }
}
