//! The `[toolchain]` table: reading it, and writing pins into it.

use toml_edit::{ArrayOfTables, InlineTable, Item, Table};

use super::Project;
use super::read::{Entry, Reader};
use crate::support::diagnostic::{Error, Result};
use crate::toolchain::{Fingerprint, Pin, Setup, Tool};

const TAKE_FLAGS: [Tool; 6] = [Tool::Nvrtc, Tool::Nvcc, Tool::Nvvm, Tool::Ptxas, Tool::Nvjitlink, Tool::Nvlink];

impl Reader<'_> {
    pub(super) fn toolchain(&self, table: &Entry) -> Result<Setup> {
        if !table.item.is_table_like() {
            return Err(self.error(table, "must be a table; as a setting it goes under [base]"));
        }
        let mut setup = Setup::default();
        for part in self.table(table)? {
            match part.key.as_str() {
                "paths" => {
                    for entry in self.table(&part)? {
                        setup.paths.insert(self.tool(&entry, &Tool::ALL)?, self.path(&self.line_of_text(&entry)?));
                    }
                }
                "flags" => {
                    for entry in self.table(&part)? {
                        let flags = match entry.item.as_str() {
                            Some(line) => shlex::split(line).ok_or_else(|| self.error(&entry, "has an open quote"))?,
                            None => self.strings(&entry)?,
                        };
                        setup.flags.insert(self.tool(&entry, &TAKE_FLAGS)?, flags);
                    }
                }
                "env" => {
                    for entry in self.table(&part)? {
                        if entry.key.is_empty() || entry.key.contains(['=', '\0']) {
                            return Err(self.error(&entry, "is no name for a variable"));
                        }
                        setup.env.insert(entry.key.clone(), self.line_of_text(&entry)?);
                    }
                }
                "pin" => {
                    let tables = part.item.as_array_of_tables();
                    let tables = tables.ok_or_else(|| self.error(&part, "must be written [[toolchain.pin]]"))?;
                    setup.pins = tables.iter().map(|table| self.pin(table)).collect::<Result<_>>()?;
                }
                _ if self.tool(&part, &Tool::ALL).is_ok() => {
                    return Err(self.error(&part, "is a tool; its path goes under [toolchain.paths]"));
                }
                _ => return Err(self.unknown(&part, &["paths", "flags", "env", "pin"])),
            }
        }
        Ok(setup)
    }

    fn pin(&self, table: &Table) -> Result<Pin> {
        let mut pin = Pin::default();
        for entry in self.entries(table) {
            let print: &mut Fingerprint = pin.0.entry(self.tool(&entry, &Tool::ALL)?).or_default();
            for part in self.table(&entry)? {
                match part.key.as_str() {
                    "version" => print.version = Some(self.line_of_text(&part)?),
                    "sha256" => print.sha256 = Some(self.line_of_text(&part)?),
                    _ => return Err(self.unknown(&part, &["version", "sha256"])),
                }
            }
        }
        Ok(pin)
    }

    fn tool(&self, entry: &Entry, among: &[Tool]) -> Result<Tool> {
        among.iter().copied().find(|tool| tool.key().eq_ignore_ascii_case(&entry.key)).ok_or_else(|| {
            let keys: Vec<_> = among.iter().map(|tool| tool.key()).collect();
            self.unknown(entry, &keys.iter().map(String::as_str).collect::<Vec<_>>())
        })
    }

    fn line_of_text(&self, entry: &Entry) -> Result<String> {
        let text = entry.item.as_str().filter(|text| !text.contains(['\0', '\n']));
        text.map(str::to_owned).ok_or_else(|| self.error(entry, "must be one line of text in quotes"))
    }
}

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
        let known = [("version", version), ("sha256", sha256)].into_iter();
        let mut print: InlineTable = known.filter_map(|(key, text)| Some((key, text.as_deref()?))).collect();
        let item = table.entry(&tool.key()).or_insert(Item::None);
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
