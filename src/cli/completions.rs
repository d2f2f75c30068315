//! `warpdial completions` and `warpdial man`.

use clap::CommandFactory;
use clap::builder::PossibleValuesParser;
use serde_json::json;

use super::Cli;
use super::outcome::Outcome;
use crate::options::{KERNEL, SOURCE, TABLE};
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

/// Offers the table's keys wherever a setting is expected.
fn with_option_keys(command: clap::Command) -> clap::Command {
    let offer = |arg: clap::Arg| match arg.get_value_names().is_some_and(|names| names[0].starts_with("KEY=")) {
        true => arg.value_parser(PossibleValuesParser::new(
            TABLE.iter().map(|spec| spec.key).chain([KERNEL, SOURCE]).map(|key| format!("{key}=")),
        )),
        false => arg,
    };
    command.mut_args(offer).mut_subcommands(with_option_keys)
}

pub fn manual() -> Result<Outcome> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let mut page = Vec::new();
    let mut render = || {
        clap_mangen::Man::new(root.clone()).render(&mut page)?;
        // One page holds it all, so each command's own flags follow in a section.
        root.get_subcommands().try_for_each(|command| {
            let own = command.clone().mut_args(|arg| if arg.is_global_set() { arg.hide(true) } else { arg });
            let mut section = Vec::new();
            clap_mangen::Man::new(own).render_options_section(&mut section)?;
            let title = format!(".SH \"WARPDIAL {}\"", command.get_name().to_uppercase());
            page.extend(
                String::from_utf8_lossy(&section)
                    .replacen(".SH OPTIONS", &title, 1)
                    .replace("\n.SH ", "\n.SS ")
                    .replace(".SS \"WARPDIAL", ".SH \"WARPDIAL")
                    .bytes(),
            );
            std::io::Result::Ok(())
        })
    };
    render().map_err(|e| Error::failed(format!("cannot make the manual page: {e}")))?;
    Ok(printed(page))
}

fn printed(text: Vec<u8>) -> Outcome {
    let json = json!({ "output": String::from_utf8_lossy(&text) });
    Outcome::new(text, json)
}
