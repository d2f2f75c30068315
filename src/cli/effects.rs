//! `warpdial effects`.

use std::time::Duration;

use serde_json::json;

use super::outcome::Outcome;
use super::shared::{Global, OneVariant, seconds};
use crate::engine::effects::{Effect, EffectMap};
use crate::report::kernels;
use crate::report::table::Table;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::process::{Cancel, shutdown};

/// Show what each option, changed alone, does to the code
#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpdial effects k.cu -k gemm --variant wide")]
pub struct Args {
    /// Start no compile after this long
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    budget: Duration,
    #[command(flatten)]
    variant: OneVariant,
}

impl Args {
    pub fn run(self, global: &Global) -> Result<Outcome> {
        let (workspace, variant) = self.variant.open(global)?;
        let cancel = Cancel::default();
        shutdown::cancel_on_interrupt(&cancel);
        let bar = indicatif::ProgressBar::no_length();
        let map = workspace.effects(&variant.settings, self.budget, &cancel, &|done, total| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        });
        bar.finish_and_clear();
        let map = map?;
        let effects = map.changes.iter().map(|((key, value), change)| {
            json!({
                "key": key,
                "value": value,
                "effect": change.effect,
                "registers": change.registers,
                "spill_bytes": change.spill_bytes,
                "instructions": change.instructions,
                "error": change.error,
            })
        });
        let build = &map.start.build;
        let json = json!({
            "front_end": build.front_end,
            "arch": build.arch,
            "effects": effects.collect::<Vec<_>>(),
            "untried": map.untried,
        });
        let cut = format!("{} changes were not tried; run this again to go on, or raise --budget", map.untried);
        Ok(Outcome::new(text(&map), json).with((map.untried > 0).then(|| Diagnostic::warning(cut))))
    }
}

fn text(map: &EffectMap) -> String {
    let mut table = Table::new(["setting", "effect", ">registers", ">spill bytes", ">instructions", ""]);
    let signed = |change: Option<i64>| change.filter(|&n| n != 0).map(|n| format!("{n:+}")).unwrap_or_default();
    for ((key, value), change) in
        map.changes.iter().filter(|(_, change)| matches!(change.effect, Effect::Code | Effect::Error))
    {
        let effect = if change.effect == Effect::Code { "code" } else { "error" };
        let why = crate::support::text::clip(change.error.as_deref().unwrap_or_default(), 100).into();
        let figures = [change.registers, change.spill_bytes, change.instructions].map(signed);
        table.push([format!("{key}={value}"), effect.into()].into_iter().chain(figures).chain([why]));
    }
    let mut text = format!("{} · {}\n{}", kernels::target(&map.start), kernels::tools(&map.start.build), table.text());
    for (effect, title) in [(Effect::Ptx, "Only the PTX changes"), (Effect::None, "Nothing changes")] {
        let settings: Vec<_> =
            map.changes.iter().filter(|(_, change)| change.effect == effect).map(|(s, _)| s).collect();
        let options = settings.chunk_by(|a, b| a.0 == b.0).map(|same| {
            format!(
                "  {}={}\n",
                same[0].0,
                same.iter().map(|(_, value)| value.to_string()).collect::<Vec<_>>().join(",")
            )
        });
        if !settings.is_empty() {
            text += &format!("\n{title}:\n{}", options.collect::<String>());
        }
    }
    text
}
