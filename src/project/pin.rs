//! Writes pins into the project file.

use toml_edit::{ArrayOfTables, InlineTable, Item, Table};

use super::Project;
use crate::support::diagnostic::{Error, Result};
use crate::toolchain::{Fingerprint, Pin};

impl Project {
    /// The text of the project file with `pins` in place of those that it has, and all else as it is.
    pub fn text_with_pins(&self, pins: &[Pin]) -> Result<String> {
        let mut document = self.document()?;
        let item = document.entry("toolchain").or_insert_with(|| {
            let mut table = Table::new();
            table.set_implicit(true);
            Item::Table(table)
        });
        let mut toolchain = std::mem::take(item)
            .into_table()
            .map_err(|_| Error::input("`toolchain` is no table").at(&self.file, None))?;
        let mut earlier =
            toolchain.remove("pin").and_then(|item| item.into_array_of_tables().ok()).into_iter().flatten();
        let tables: ArrayOfTables = pins.iter().map(|pin| recorded(earlier.next().unwrap_or_default(), pin)).collect();
        toolchain.insert("pin", Item::ArrayOfTables(tables));
        *item = Item::Table(toolchain);
        Ok(document.to_string())
    }
}

/// `table` saying `pin`, with the comments that it had.
fn recorded(mut table: Table, pin: &Pin) -> Table {
    table.retain(|key, _| pin.0.keys().any(|tool| tool.key() == key));
    for (tool, Fingerprint { version, sha256 }) in &pin.0 {
        let mut print = InlineTable::new();
        for (key, text) in [("version", version), ("sha256", sha256)] {
            if let Some(text) = text {
                print.insert(key, text.into());
            }
        }
        let item = table.entry(tool.key()).or_insert(Item::None);
        if let Some(old) = item.as_value() {
            *print.decor_mut() = old.decor().clone();
        }
        *item = toml_edit::value(print);
    }
    table
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;
    use crate::toolchain::{Setup, Tool};

    const TEXT: &str = "# top\n[toolchain]\nenv.A = 'b' # why\npaths = { ptxas = 'bin/p' }\nflags.nvcc = '-a \"b c\"'\n\n\
                        # as released\n[[toolchain.pin]]\n# the assembler\nptxas = { version = '12.9' } # old\n\n[base]\nftz = true\n";

    fn parse(text: &str) -> Result<Project> {
        Project::parse(Path::new("/p/k.warpdial.toml"), text.into())
    }

    fn pin(version: &str) -> Pin {
        Pin([(Tool::Ptxas, Fingerprint { version: Some(version.into()), sha256: None })].into())
    }

    #[test]
    fn a_new_pin_changes_nothing_else() {
        let project = parse(TEXT).unwrap();
        assert_eq!(project.toolchain.paths[&Tool::Ptxas], Path::new("/p/bin/p"));
        assert_eq!(project.toolchain.flags[&Tool::Nvcc], ["-a", "b c"]);
        assert_eq!(project.text_with_pins(&[pin("13.0.88")]).unwrap(), TEXT.replace("'12.9'", "\"13.0.88\""));
    }

    #[test]
    fn pins_go_into_a_table_however_it_is_written() {
        for text in
            ["", "toolchain = { env = { A = 'b' } }\n[base]\n", "toolchain.env.A = 'b'", "[toolchain.env]\nA = 'b'"]
        {
            let (project, pins) = (parse(text).unwrap(), vec![pin("13.0"), pin("12.9")]);
            let again = parse(&project.text_with_pins(&pins).unwrap()).unwrap();
            assert_eq!(again.toolchain, Setup { pins, ..project.toolchain }, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn whatever_is_read_can_be_pinned(at in 0..TEXT.len(), cut in 0..12usize, put in "[\\[\\]{}=.,'a-c0-9\n]{0,3}") {
            if let Ok(project) = parse(&format!("{}{put}{}", &TEXT[..at], &TEXT[(at + cut).min(TEXT.len())..])) {
                let again = parse(&project.text_with_pins(&[pin("13.0")]).unwrap()).unwrap();
                prop_assert_eq!(again.toolchain.pins, [pin("13.0")]);
            }
        }
    }
}
