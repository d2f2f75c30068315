//! `warpdial export`.

use std::io::IsTerminal;

use serde_json::json;

use super::outcome::Outcome;
use super::shared::{Global, OneVariant};
use crate::engine::export::{self, Export, Format};
use crate::support::diagnostic::Result;
use crate::support::process::Cancel;
use crate::support::text;

/// Print a variant for your own build, or the command that runs it under a profiler
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  warpdial export sgemm.cu --variant wide --as nvcc\n  \
                        warpdial export k.cu -s unroll.42=4 --as patch | git apply\n  \
                        warpdial export k.cu --as headers > headers.h")]
pub struct Args {
    /// What to print; notes go to standard error
    #[arg(long = "as", value_name = "FORMAT", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    variant: OneVariant,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let (workspace, variant) = self.variant.open(global)?;
        let cancel = Cancel::default();
        let compiled = workspace.compile_variant(&variant, &cancel)?;
        let Export { text, args, same_code, notes } = export::export(&workspace, &compiled, self.format, &cancel)?;
        let is_plain = !std::io::stdout().is_terminal() && !text.is_empty();
        let shown = if is_plain { format!("{text}\n") } else { text::printable_lines(&text) };
        let json = json!({
            "variant": variant.name,
            "format": self.format.to_string(),
            "text": text,
            "args": args,
            "same_code": same_code,
        });
        Ok(Outcome::new(shown, json).with(compiled.diagnostics()).with(notes))
    }
}
