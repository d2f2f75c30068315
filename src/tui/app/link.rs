//! What the screen knows of the way to a GPU that lies behind a command.

use std::time::Duration;

use super::{Operation, State};
use crate::gpu::via::{self, LinkEvent, Login};
use crate::support::diagnostic::{Diagnostic, Error};
use crate::support::text;
use crate::tui::action::Action;

#[derive(Default)]
pub struct LinkState {
    /// There is none for a GPU of this machine.
    status: Option<Status>,
    /// This is what the command has printed, or is being sent, since it last started.
    news: Vec<String>,
    /// The command waits for the terminal, which it gets once the user needs the GPU.
    login: Option<Login>,
    /// Whether the link has ever been up or down, after which a login is a repeated one.
    has_begun: bool,
}

enum Status {
    Waiting(Duration),
    /// The round trip is unknown for the first moment.
    Up(Option<Duration>),
    Down(Error),
}

impl LinkState {
    /// A few words for the header.
    pub fn label(&self) -> Option<String> {
        Some(match self.status.as_ref()? {
            Status::Waiting(time) => format!("connecting {} s", time.as_secs()),
            Status::Up(Some(round_trip)) => format!("link {} ms", round_trip.as_millis()),
            Status::Up(None) => "link".into(),
            Status::Down(_) => "no link".into(),
        })
    }

    pub fn is_down(&self) -> bool {
        matches!(self.status, Some(Status::Down(_)))
    }

    pub fn news(&self) -> &[String] {
        &self.news
    }
}

impl State {
    pub fn take_link_event(&mut self, event: LinkEvent) {
        let link = &mut self.gpu.link;
        match event {
            LinkEvent::Waiting(time) => {
                if link.is_down() {
                    link.news.clear();
                }
                link.status = Some(Status::Waiting(time));
            }
            LinkEvent::Said(line) => link.news.push(line),
            LinkEvent::Sending(transfer) if matches!(link.status, Some(Status::Up(_))) => {
                if let Some(running) = &mut self.gpu.running {
                    running.sending = Some(transfer.to_string());
                }
            }
            LinkEvent::Sending(transfer) => link.news.push(transfer.to_string()),
            LinkEvent::WantsTerminal(login) => {
                link.login = Some(login);
                // Unasked, it would take the keys that the user is just typing.
                if !link.has_begun || self.gpu.running.is_some() {
                    self.log_in();
                }
            }
            LinkEvent::Up => {
                (link.status, link.has_begun) = (Some(Status::Up(None)), true);
                if self.notice.as_ref().is_some_and(|notice| notice.has_code(via::LINK)) {
                    self.say("the link to the GPU is back; the measurement that it cut short must be started again");
                }
            }
            LinkEvent::RoundTrip(_) if link.is_down() => {}
            LinkEvent::RoundTrip(time) => link.status = Some(Status::Up(Some(time))),
            LinkEvent::Down(error) => {
                (link.status, link.has_begun) = (Some(Status::Down(error)), true);
                link.login = None;
                self.gpu.device = None;
                self.gpu.reading = Default::default();
            }
        }
    }

    /// Lends the terminal to the link's command, if that waits for it.
    pub fn log_in(&mut self) {
        if let Some(login) = self.gpu.link.login.take() {
            self.request(Operation::LogIn(login));
        }
    }

    /// What there is to say while the link is not up.
    pub fn link_trouble(&self) -> Option<Diagnostic> {
        let (link, key) = (&self.gpu.link, self.key(Action::Bench));
        let whole = self.workspace.machine.host.command()?;
        // The reason must fit into the status line too.
        let command = text::clip(whole, 20);
        Some(match link.status.as_ref()? {
            Status::Up(_) => return None,
            Status::Down(error) => {
                Diagnostic::warning(format!("{}; {key} tries again", error.message().replacen(whole, &command, 1)))
            }
            Status::Waiting(_) if link.login.is_some() => {
                Diagnostic::warning(format!("`{command}` asks for the terminal to log in; {key} lends it"))
            }
            Status::Waiting(_) => Diagnostic::note(match link.news.last() {
                Some(line) => format!("waiting for `{command}`: {line}"),
                None => format!("waiting for `{command}`"),
            }),
        })
    }
}
