//! Finding the compiler and its arguments in a line of shell.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::support::diagnostic::{Error, Result};
use crate::support::files;

const SEPARATORS: [&str; 4] = ["&&", "||", "|", ";"];
const OTHER_COMPILERS: [&str; 10] = ["clang", "clang++", "g++", "gcc", "c++", "cc", "nvc++", "hipcc", "icpx", "cl"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compiler {
    /// The path is the program as the line names it. A line of flags alone has none.
    Nvcc(Option<PathBuf>),
    /// This is clang, or another compiler whose flags are like gcc's.
    Other(String),
}

/// The one command of a line that compiles.
pub struct Command {
    pub compiler: Compiler,
    /// This is where the `cd` commands before it lead.
    pub folder: PathBuf,
    /// These environment variables are set in front of it.
    pub variables: Vec<(String, String)>,
    pub arguments: Vec<String>,
}

impl Command {
    /// Before the compiler may stand a prompt, `cd build &&`, variables, or a launcher such as ccache.
    pub fn find(words: &[String]) -> Result<Self> {
        let mut command =
            Self { compiler: Compiler::Nvcc(None), folder: PathBuf::new(), variables: vec![], arguments: vec![] };
        let steps = steps(words);
        for step in &steps {
            let step = step.strip_prefix(&["$".to_owned()]).unwrap_or(step);
            if let [cd, there] = step
                && cd == "cd"
            {
                command.folder.push(there);
            } else if let Some((at, compiler)) = compiler_in(step) {
                command.variables.extend(step[..at].iter().filter_map(|word| variable(word)));
                return Ok(Self { compiler, arguments: step[at + 1..].to_vec(), ..command });
            } else if step.first().is_some_and(|word| word == "export") {
                command.variables.extend(step.iter().filter_map(|word| variable(word)));
            }
        }
        // Flags alone, or behind a name such as `$(NVCC)`, are taken for nvcc's.
        for step in &steps {
            if let Some(at) = step.iter().position(|word| is_flag(word)) {
                return Ok(Self { arguments: step[at..].to_vec(), ..command });
            }
        }
        if steps.is_empty() { Err(Error::input("the command is empty")) } else { Ok(command) }
    }
}

/// The words of a command line, as a shell would split it.
pub fn words(line: &str) -> Result<Vec<String>> {
    // A line from a web page may have no-break spaces.
    let words = shlex::split(&line.replace('\u{a0}', " ").replace("\r\n", "\n").replace("\\\n", " "));
    words.ok_or_else(|| Error::input("the command has a quote that is not closed"))
}

/// The same for a line that may hold several commands. A `;` outside quotes becomes a word by itself.
pub fn words_of_commands(line: &str) -> Result<Vec<String>> {
    static QUOTED_OR_SEMICOLON: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"|(;)"#).expect("the pattern is valid"));
    let set_apart = |found: &Captures| if found.get(1).is_some() { " ; ".into() } else { found[0].to_owned() };
    words(&QUOTED_OR_SEMICOLON.replace_all(line, set_apart))
}

/// Each flag with its values, which are the words without a dash that follow it.
pub fn flags_with_values<W: AsRef<str>>(words: &[W]) -> impl Iterator<Item = &[W]> {
    words.chunk_by(|_, next| !next.as_ref().starts_with('-'))
}

/// Whether `name` is one of the words of `list`.
pub fn lists(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|known| known == name)
}

/// The commands that a line joins with `&&` or the like.
fn steps(words: &[String]) -> Vec<Vec<String>> {
    let (mut steps, mut step) = (vec![], vec![]);
    for word in words {
        if SEPARATORS.contains(&word.as_str()) {
            steps.push(std::mem::take(&mut step));
        } else {
            step.push(word.clone());
        }
    }
    steps.push(step);
    steps.retain(|step| !step.is_empty());
    steps
}

fn is_flag(word: &str) -> bool {
    word.starts_with(['-', '@'])
}

fn compiler_in(step: &[String]) -> Option<(usize, Compiler)> {
    if is_flag(step.first()?) {
        return None;
    }
    for (at, word) in step.iter().enumerate() {
        let is_host_compiler = at > 0 && ["-ccbin", "--compiler-bindir"].contains(&step[at - 1].as_str());
        if is_flag(word) || variable(word).is_some() || is_host_compiler {
            continue;
        }
        let name = files::name(Path::new(word));
        // `x86_64-linux-gnu-g++-12` has its target before it and its version after it.
        let bare = name.trim_end_matches(".exe").trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c));
        if bare == "nvcc" || bare == "nvcc_wrapper" {
            return Some((at, Compiler::Nvcc(Some(word.into()))));
        }
        if OTHER_COMPILERS.contains(&bare.rsplit('-').next().unwrap_or(bare)) {
            return Some((at, Compiler::Other(name)));
        }
    }
    None
}

fn variable(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| (name.into(), value.into()))
}
