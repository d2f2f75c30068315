//! `warpdial completions` and `warpdial man`.

use clap::CommandFactory;
use clap::builder::PossibleValuesParser;
use serde_json::json;

use super::Cli;
use super::outcome::Outcome;
use crate::options::Key;
use crate::support::diagnostic::{Error, Result};

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpdial completions bash > ~/.local/share/bash-completion/completions/warpdial")]
pub struct Args {
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut with_option_keys(Cli::command()), "warpdial", &mut script);
        printed(script)
    }
}

/// Offers the keys wherever a setting is expected.
fn with_option_keys(command: clap::Command) -> clap::Command {
    command.mut_args(offer_keys).mut_subcommands(with_option_keys)
}

fn offer_keys(arg: clap::Arg) -> clap::Arg {
    let takes_setting = arg.get_value_names().is_some_and(|names| names[0].starts_with("KEY="));
    if !takes_setting {
        return arg;
    }
    arg.value_parser(PossibleValuesParser::new(Key::fixed().map(|key| format!("{key}="))))
}

pub fn manual() -> Result<Outcome> {
    let page = manual_page().map_err(|e| Error::failed(format!("cannot make the manual page: {e}")))?;
    Ok(printed(page))
}

/// One page holds it all, so each command's own flags follow in a section.
fn manual_page() -> std::io::Result<Vec<u8>> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let mut page = Vec::new();
    clap_mangen::Man::new(root.clone()).render(&mut page)?;
    for command in root.get_subcommands() {
        let own = command.clone().mut_args(|arg| if arg.is_global_set() { arg.hide(true) } else { arg });
        let mut section = Vec::new();
        clap_mangen::Man::new(own).render_options_section(&mut section)?;
        let title = format!(".SH \"WARPDIAL {}\"", command.get_name().to_uppercase());
        let section = String::from_utf8_lossy(&section)
            .replacen(".SH OPTIONS", &title, 1)
            .replace("\n.SH ", "\n.SS ")
            .replace(".SS \"WARPDIAL", ".SH \"WARPDIAL");
        page.extend(section.bytes());
    }
    Ok(page)
}

fn printed(text: Vec<u8>) -> Outcome {
    let json = json!({ "output": String::from_utf8_lossy(&text) });
    Outcome::new(text, json)
}
