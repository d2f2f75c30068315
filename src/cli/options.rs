//! `warpdial options`.

use serde_json::{Value, json};

use super::outcome::Outcome;
use crate::options::{FAMILIES, Kind, Spec, TABLE};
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
        let plain = |text: &str| text.to_lowercase().replace('-', "_");
        let word = plain(self.word.as_deref().unwrap_or_default());
        let matches = |spec: &&Spec| plain(&format!("{} {} {:?}", spec.key, spec.help, flags(spec))).contains(&word);
        let specs: Vec<_> = TABLE.iter().filter(matches).collect();
        if specs.is_empty() {
            let hint = crate::support::text::did_you_mean(&word, TABLE.iter().map(|spec| spec.key));
            return Err(Error::input(format!("no option matches `{word}`{hint}")));
        }
        let text = if self.markdown {
            markdown()
        } else if word.is_empty() {
            overview()
        } else {
            details(&specs)
        };
        Ok(Outcome::new(text, json!({ "options": specs.into_iter().map(json).collect::<Vec<_>>() })))
    }
}

fn flags(spec: &Spec) -> Vec<(&'static str, String)> {
    let all = [("nvrtc", spec.nvrtc), ("nvcc", spec.nvcc), ("nvvm", spec.nvvm), ("ptxas", spec.ptxas)];
    let shown = |flags: &str| flags.replace("{}", "X").replace("{01}", "X");
    all.into_iter().filter_map(|(tool, flags)| Some((tool, shown(flags.filter(|flags| !flags.is_empty())?)))).collect()
}

fn help(spec: &Spec) -> String {
    spec.remarks().iter().fold(spec.help.into(), |all, remark| all + " " + remark)
}

fn json(spec: &Spec) -> Value {
    let (kind, range) = match spec.kind {
        Kind::Switch => ("bool", None),
        Kind::Number { min, max, .. } => ("integer", Some([min, max])),
        Kind::Choice(_) => ("choice", None),
        Kind::Arch | Kind::Toolchain => ("text", None),
    };
    let object =
        |pairs: Vec<(&str, Value)>| Value::Object(pairs.into_iter().map(|(key, value)| (key.into(), value)).collect());
    json!({
        "key": spec.key,
        "group": format!("{:?}", spec.group).to_lowercase(),
        "type": kind,
        "range": range,
        "values": spec.values(),
        "default": spec.default(),
        "help": spec.help,
        "flags": object(flags(spec).into_iter().map(|(tool, flags)| (tool, flags.into())).collect()),
        "only": spec.only_front_end().map(str::to_lowercase),
        "since": spec.since.map(|release| release.to_string()),
        "from_target": spec.from_target.map(|number| format!("sm_{number}")),
        "implies": object(spec.implies.iter().map(|&(key, on)| (key, on.into())).collect()),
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
    for (key, help) in FAMILIES {
        table.push([key, "", "", help].map(String::from));
    }
    table.text() + "\n`warpdial options WORD` shows flags, releases and conflicts too.\n"
}

fn details(specs: &[&Spec]) -> String {
    let one = |spec: &&Spec| {
        let flags: String = flags(spec).iter().map(|(tool, flags)| format!("  {tool:6}{flags}\n")).collect();
        format!("{}: {}; default {}\n  {}\n{flags}", spec.key, spec.range(), figure(spec.default()), help(spec))
    };
    specs.iter().map(one).collect::<Vec<_>>().join("\n")
}

fn markdown() -> String {
    let mut page = String::from(
        "# Options\n\n`warpdial options --markdown` prints this page from the table in `src/options/table.rs`.\n\n\
         A key is the same after `-s`, in the project file, in the options pane and in JSON. `on`, `yes` and `1` mean\n\
         `true`, `fast-math` means `fast_math`, and a compiler's own flag such as `-maxrregcount=64` is understood too.\n\
         A `ptxas.` option goes to the assembler alone, so changing it reuses the PTX. The others go to every stage that\n\
         needs them, as nvcc would send them. Lowest first, the precedence is: defaults, the project file's `[base]`,\n\
         `-s`, the variant's own settings.\n\n| Key | Meaning |\n| --- | --- |\n",
    );
    page.extend(FAMILIES.map(|(key, help)| format!("| `{}` | {help} |\n", key.replace(", ", "`, `"))));
    for group in TABLE.chunk_by(|a, b| a.group == b.group) {
        page += &format!(
            "\n## {:?}\n\n| Key | Values | Default | Flag | Meaning |\n| --- | --- | --- | --- | --- |\n",
            group[0].group
        );
        for spec in group {
            let flag = flags(spec).first().map(|(_, flags)| format!("`{flags}`")).unwrap_or_default();
            let help = help(spec).replace("__", r"\_\_").replace('*', r"\*");
            page += &format!("| `{}` | {} | {} | {flag} | {help} |\n", spec.key, spec.range(), figure(spec.default()));
        }
    }
    page
}
