//! `warpdial options`.

use serde_json::{Map, Value, json};

use super::outcome::Outcome;
use crate::options::{Kind, OTHER_KEYS, OptionSpec, TABLE};
use crate::report::table::{Table, figure};
use crate::support::diagnostic::{Error, Result};

/// List the options, with their types, defaults and flags
#[derive(clap::Args)]
pub struct Args {
    /// Show those whose key, flags or help hold this word
    word: Option<String>,
    /// Print the reference page
    #[arg(long, conflicts_with = "word")]
    markdown: bool,
}

impl Args {
    pub fn run(self) -> Result<Outcome> {
        let word = searchable(self.word.as_deref().unwrap_or_default());
        let specs: Vec<_> = TABLE.iter().filter(|spec| mentions(spec, &word)).collect();
        let others: Vec<_> = OTHER_KEYS.into_iter().filter(|(key, _)| key.contains(&word)).collect();
        if specs.is_empty() && others.is_empty() {
            let hint = crate::support::text::did_you_mean(&word, TABLE.iter().map(|spec| spec.key));
            return Err(Error::input(format!("no option matches `{word}`{hint}")));
        }
        let text = if self.markdown {
            markdown()
        } else if word.is_empty() {
            overview()
        } else {
            details(&specs, &others)
        };
        let options: Vec<_> = specs.into_iter().map(json).collect();
        let others: Vec<_> = others.iter().map(|(key, help)| json!({ "key": key, "help": help })).collect();
        Ok(Outcome::new(text, json!({ "options": options, "other_keys": others })))
    }
}

fn searchable(text: &str) -> String {
    text.to_lowercase().replace('-', "_")
}

/// Whether the option's key, help, tools or flags hold `word`.
fn mentions(spec: &OptionSpec, word: &str) -> bool {
    let mut all = format!("{} {}", spec.key, spec.help);
    for (tool, flags) in flags(spec) {
        all += &format!(" {tool} {flags}");
    }
    searchable(&all).contains(word)
}

/// Each tool that gets flags for the option, and those flags with `X` for the value.
fn flags(spec: &OptionSpec) -> Vec<(&'static str, String)> {
    let mut shown = Vec::new();
    for (tool, flags) in [("nvrtc", spec.nvrtc), ("nvcc", spec.nvcc), ("nvvm", spec.nvvm), ("ptxas", spec.ptxas)] {
        let flags = flags.unwrap_or_default();
        if !flags.is_empty() {
            shown.push((tool, flags.replace("{}", "X").replace("{01}", "X")));
        }
    }
    shown
}

fn help(spec: &OptionSpec) -> String {
    let mut sentences = vec![spec.help.to_owned()];
    sentences.extend(spec.remarks());
    sentences.join(" ")
}

fn json(spec: &OptionSpec) -> Value {
    let (kind, range) = match spec.kind {
        Kind::Switch => ("bool", None),
        Kind::Number { min, max, .. } => ("integer", Some([min, max])),
        Kind::Choice(_) => ("choice", None),
        Kind::Arch | Kind::Toolchain => ("text", None),
    };
    let flags: Map<_, _> = flags(spec).into_iter().map(|(tool, flags)| (tool.into(), flags.into())).collect();
    let implies: Map<_, _> = spec.implies.iter().map(|&(key, on)| (key.into(), on.into())).collect();
    json!({
        "key": spec.key,
        "group": spec.group.title().to_lowercase(),
        "type": kind,
        "range": range,
        "values": spec.values(),
        "default": spec.default(),
        "help": spec.help,
        "flags": flags,
        "only": spec.only_front_end().map(str::to_lowercase),
        "since": spec.since.map(|release| release.to_string()),
        "value_since": spec.value_since.map(|(value, release)| json!({ "value": value, "since": release.to_string() })),
        "from_target": spec.from_target.map(|number| format!("sm_{number}")),
        "implies": implies,
        "conflicts": spec.conflicts,
        "needs": spec.needs,
        "changes_results": spec.changes_results,
    })
}

fn overview() -> String {
    let mut table = Table::new(["key", "values", "default", "what it does"]);
    for spec in TABLE {
        let values = crate::support::text::clip(&spec.range(), 24).into_owned();
        table.push([spec.key.into(), values, figure(spec.default()), spec.help.into()]);
    }
    for (key, help) in OTHER_KEYS {
        table.push([key, "", "", help].map(String::from));
    }
    table.text() + "\n`warpdial options WORD` shows flags, releases and conflicts too.\n"
}

fn details(specs: &[&OptionSpec], others: &[(&str, &str)]) -> String {
    let mut paragraphs: Vec<_> = others.iter().map(|(key, help)| format!("{key}\n  {help}\n")).collect();
    for spec in specs {
        let mut text =
            format!("{}: {}; default {}\n  {}\n", spec.key, spec.range(), figure(spec.default()), help(spec));
        for (tool, flags) in flags(spec) {
            text += &format!("  {tool:6}{flags}\n");
        }
        paragraphs.push(text);
    }
    paragraphs.join("\n")
}

const OTHER_KEYS_EXAMPLE: &str = "
`kernel` and `source` work wherever a setting does: after `-s`, `-a`, `-b` and `--vary`, in `[base]` and in a variant.
On the command line, a `source` is relative to the working folder.

```sh
warpdial diff transpose.cu -a kernel=direct -b kernel=tiled
warpdial diff gemm.cu -b source=old/gemm.cu
```

The keys of a launch are not settings. If the other kernel needs another grid, block or arguments, give its variant a
[`[variants.NAME.launch]` table](project-file.md#variants).
";

fn markdown() -> String {
    let mut page = String::from(
        "# Options\n\n`warpdial options --markdown` prints this page from the table in `src/options/table.rs`.\n\n\
         A key is the same after `-s`, in the project file, in the options pane and in JSON. `on`, `yes` and `1` mean\n\
         `true`, `fast-math` means `fast_math`, and a compiler's own flag such as `-maxrregcount=64` is understood too.\n\
         A `ptxas.` option goes to the assembler alone, so changing it reuses the PTX. The others go to every stage that\n\
         needs them, as nvcc would send them. From lowest to highest, the precedence is: defaults, the project file's\n\
         `[base]`, `-s`, the variant's own settings.\n\n| Key | Meaning |\n| --- | --- |\n",
    );
    page.extend(OTHER_KEYS.map(|(key, help)| format!("| `{}` | {help} |\n", key.replace(", ", "`, `"))));
    page += OTHER_KEYS_EXAMPLE;
    for group in TABLE.chunk_by(|a, b| a.group == b.group) {
        page += &format!(
            "\n## {}\n\n| Key | Values | Default | Flag | Meaning |\n| --- | --- | --- | --- | --- |\n",
            group[0].group.title()
        );
        for spec in group {
            let flag = flags(spec).first().map(|(_, flags)| format!("`{flags}`")).unwrap_or_default();
            let help = help(spec).replace("__", r"\_\_").replace('*', r"\*");
            page += &format!("| `{}` | {} | {} | {flag} | {help} |\n", spec.key, spec.range(), figure(spec.default()));
        }
    }
    page
}
