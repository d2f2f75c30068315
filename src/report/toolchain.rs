//! What `warpdial toolchain` prints, each as text and as JSON.

use std::path::Path;

use serde_json::{Value, json};

use super::table::{Table, figure};
use crate::support::{files, text};
use crate::toolchain::{Pin, Toolchain};

pub fn list(found: &[Toolchain], default: Option<&Toolchain>, installable: &[String]) -> (String, Value) {
    let mut table = Table::new(["", "release", "found", "path"]);
    let mut entries = Vec::new();
    for toolchain in found {
        let is_default = default.is_some_and(|default| default.root == toolchain.root);
        let (release, path) = (toolchain.release.to_string(), toolchain.root.display().to_string());
        entries.push(json!({ "release": release, "path": path, "reason": toolchain.reason, "default": is_default }));
        table.push([if is_default { "*" } else { "" }.into(), release, toolchain.reason.clone(), path]);
    }
    let mut text = if found.is_empty() { "No toolchain was found.\n".into() } else { table.text() };
    text += &format!("`warpdial toolchain install` can get {}.\n", installable.join(", "));
    (text, json!({ "toolchains": entries, "installable": installable }))
}

pub fn pinned(pins: &[Pin], project_file: &Path) -> (String, Value) {
    let mut table = Table::new(["tool", "version", "sha256"]);
    for (tool, fingerprint) in pins.iter().flat_map(|pin| &pin.0) {
        table.push([tool.to_string(), figure(fingerprint.version.as_ref()), figure(fingerprint.sha256.as_ref())]);
    }
    let text = format!("{}pinned in {}\n", table.text(), text::printable(&files::short(project_file)));
    (text, json!({ "path": project_file, "pins": pins }))
}
