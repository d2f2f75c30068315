//! Every header that NVRTC read, under a name by which `nvrtcCreateProgram` can stand in for the file system.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use crate::source::cxx;
use crate::support::files::tidy;

/// `headers` holds the text of each file that was read, and `folders` is the include path.
///
/// In memory a header has one name and no folder, so `#include` lines in the headers are changed to use that name.
pub fn table(
    source: &Path,
    text: &[u8],
    headers: BTreeMap<PathBuf, Vec<u8>>,
    folders: &[PathBuf],
) -> Vec<(String, Vec<u8>)> {
    let headers: BTreeMap<_, _> = headers.into_iter().map(|(path, text)| (tidy(&path), text)).collect();
    let resolved = |includer: &Path, text: &[u8]| -> Vec<(cxx::Include, PathBuf)> {
        let resolve = |include: cxx::Include| {
            let beside = if include.is_quoted() { includer.parent() } else { None };
            let mut places =
                beside.into_iter().chain(folders.iter().map(PathBuf::as_path)).map(|f| tidy(&f.join(&include.name)));
            let path = places.find(|path| headers.contains_key(path))?;
            Some((include, path))
        };
        cxx::includes(text).into_iter().filter_map(resolve).collect()
    };

    // The source stays as it is, so its spellings come first.
    let spelled = resolved(source, text);
    let mut names: HashMap<PathBuf, String> = HashMap::new();
    let mut table = BTreeMap::new();
    for (include, path) in spelled {
        let name = names.entry(path).or_insert_with(|| include.name.clone());
        table.insert(include.name, format!("#include <{name}>\n").into_bytes());
    }
    for path in headers.keys() {
        let roots = folders.iter().map(PathBuf::as_path).chain(source.parent());
        let within =
            roots.filter_map(|root| path.strip_prefix(tidy(root)).ok()).min_by_key(|rest| rest.as_os_str().len());
        let free = within.map(|rest| rest.to_string_lossy()).filter(|name| !table.contains_key(name.as_ref()));
        let name = names.entry(path.clone()).or_insert_with(|| free.unwrap_or(path.to_string_lossy()).into());
        table.insert(name.clone(), vec![]);
    }
    for (path, text) in &headers {
        let renamed =
            resolved(path, text).into_iter().map(|(include, path)| (include.span, format!("<{}>", names[&path])));
        table.insert(names[path].clone(), cxx::splice(text, renamed));
    }
    table.into_iter().collect()
}
